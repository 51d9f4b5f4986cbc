"""Objectives: pure functions that score every continuation of every row.

Each takes `prefix` [T, K, W, 1] and `step` [T, K, W, V], the contexts' log-likelihoods of the
sentence so far and of its next token, and gives a new tensor [T, W, V].
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Objective:
    function: Callable[[Tensor, Tensor], Tensor]
    only_falls: bool = False  # a longer sentence never scores higher, so a search may stop early
    per_token: bool = False  # the function scores the next token, and a sentence has their sum
    must_end: bool = False  # a sentence cut at the limit wins only if none has ended

    def __call__(self, score: Tensor, prefix: Tensor, step: Tensor) -> Tensor:
        scores = self.function(prefix[..., None], step)
        return scores.add_(score[..., None]) if self.per_token else scores

    def of_sentences(self, likelihoods: Tensor) -> Tensor:
        """Score whole sentences, [T, K, W] to [T, W]."""
        return self.function(likelihoods[..., None], likelihoods.new_zeros(())).squeeze(-1)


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


def bounded(prefix: Tensor, step: Tensor, lam: float, cap: float) -> Tensor:
    """λe + (1 - λ) min(e - d, cap): once the listener is sure, only fluency counts."""
    likelihoods = prefix + step
    return trade(likelihoods[:, 0], evidence(likelihoods).clamp_(max=cap), lam)


def incremental_rsa(prefix: Tensor, step: Tensor, alpha: float, reset_prior: bool) -> Tensor:
    """log S1(u), where S1 ∝ S0(u | target) L(target | u)^α.

    The listener's last posterior is proportional to the prefix's likelihoods.
    """
    likelihoods = step if reset_prior else prefix + step
    listener = likelihoods[:, 0] - likelihoods.logsumexp(dim=1)
    return (step[:, 0] + alpha * listener).log_softmax(dim=-1)


def issue_sensitive(prefix: Tensor, step: Tensor, alpha: float, beta: float, cell: int) -> Tensor:
    """log S1(u), where S1 ∝ S0(u | target) exp(α((1 - β) U1 + β U2)).

    The first `cell` contexts are the target's cell. U1 is the log of the listener's belief in it,
    and U2 the entropy of that belief within it.
    """
    inside, outside = step[:, :cell].logsumexp(dim=1), step[:, cell:].logsumexp(dim=1)
    utility = inside - inside.logaddexp(outside)
    if beta:
        within = step[:, :cell] - inside[:, None]
        utility = utility.lerp(-(within.exp() * within).sum(dim=1), beta)
    return (step[:, 0] + alpha * utility).log_softmax(dim=-1)


def consensus(tokens: Tensor, ends: Tensor) -> Tensor:
    """Each sample's mean Dice overlap with the samples of its trial, as sets of tokens.

    `tokens` is [T, W, L], and negative or among `ends` where it is no word.
    """
    different, places = tokens.unique(return_inverse=True)
    is_word = (different >= 0) & ~torch.isin(different, ends)
    sets = places.new_zeros(*tokens.shape[:2], len(different)).scatter(2, places, 1) * is_word
    sets, sizes = sets.float(), sets.sum(dim=2, keepdim=True)
    return (2 * sets @ sets.mT / (sizes + sizes.mT)).mean(dim=2)
