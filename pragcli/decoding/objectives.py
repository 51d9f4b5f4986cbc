"""Objectives: pure functions that score every continuation of every row.

Each takes `prefix` [T, K, W, 1] and `step` [T, K, W, V], the contexts' log-likelihoods of the
sentence so far and of its next token, and gives a new tensor [T, W, V].
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Objective:
    function: Callable[[Tensor, Tensor], Tensor]
    only_falls: bool = False  # a longer sentence never scores higher, so a search may stop early

    def __call__(self, prefix: Tensor, step: Tensor) -> Tensor:
        return self.function(prefix[..., None], step)

    def of_sentences(self, likelihoods: Tensor) -> Tensor:
        """Score whole sentences, [T, K, W] to [T, W]."""
        return self(likelihoods, likelihoods.new_zeros(*likelihoods.shape, 1)).squeeze(-1)


def evidence(likelihoods: Tensor) -> Tensor:
    """e - d: the first context's log-likelihood, less the log of the others' mean probability."""
    target, distractors = likelihoods[:, 0], likelihoods[:, 1:]
    if distractors.shape[1] == 1:
        return target - distractors[:, 0]
    return target - distractors.logsumexp(dim=1) + math.log(distractors.shape[1])


def trade(fluency: Tensor, discrimination: Tensor, lam: float) -> Tensor:
    """λ x fluency + (1 - λ) x discrimination."""
    return discrimination.lerp(fluency, lam)


def literal(prefix: Tensor, step: Tensor) -> Tensor:
    return prefix[:, 0] + step[:, 0]


def introspective(prefix: Tensor, step: Tensor, lam: float) -> Tensor:
    """λe + (1 - λ)(e - d), over the target and its distractors."""
    likelihoods = prefix + step
    return trade(likelihoods[:, 0], evidence(likelihoods), lam)


def semi_blind(prefix: Tensor, step: Tensor, lam: float) -> Tensor:
    """λe + (1 - λ)(e' - d'), over the target and then the blind speaker's contexts."""
    likelihoods = prefix + step
    return trade(likelihoods[:, 0], evidence(likelihoods[:, 1:]), lam)
