"""Losses that make a speaker discriminative: MMI (Mao et al.) and vis-exp (Hendricks et al.).

Each is λ x the likelihood loss + (1 - λ) x a term of its own. Their random choices depend on the
step's seed and the example alone, so not on how a batch is shared among workers.
"""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from pragcli.core.records import Context
from pragcli.core.sequences import seed_from
from pragcli.core.text import END
from pragcli.models.inputs import InputReader, padded
from pragcli.training.examples import Example
from pragcli.training.losses import sentence_likelihoods

MARGIN = 1.0  # nats
_SAMPLES = 2

Draw = Callable[[Sequence[Context], int, int], list[list[list[int]]]]  # contexts, count, seed
Reward = Callable[[Sequence[Sequence[int]], Sequence[Context]], Tensor]


def mutual_information(likelihoods: Tensor) -> Tensor:
    """-log [p(s | target) / Σ p(s | candidate)], from [sentences, candidates]."""
    return likelihoods.logsumexp(dim=1) - likelihoods[:, 0]


def hinge(likelihoods: Tensor) -> Tensor:
    """max(0, margin - (e - d)), against the second candidate."""
    return (MARGIN - likelihoods[:, 0] + likelihoods[:, 1]).relu()


def policy_gradient(likelihoods: Tensor, rewards: Tensor) -> Tensor:
    """A loss whose gradient is, on average, minus that of the expected reward.

    Both are [contexts, samples]. A sample's baseline is the others' mean, which biases nothing.
    """
    baseline = (rewards.sum(dim=1, keepdim=True) - rewards) / (rewards.shape[1] - 1)
    return -((rewards - baseline) * likelihoods).mean(dim=1)


@dataclass(frozen=True)
class PragmaticLosses:
    speaker: nn.Module
    read: InputReader
    lam: float
    temperature: float = 1.0  # above 1, MMI asks for more evidence than the true odds give

    def mmi(self, batch: Sequence[Example]) -> Tensor:
        likelihoods = self._of_candidates(batch)
        return self._mixed(likelihoods[:, 0], mutual_information(likelihoods / self.temperature))

    def mmi_margin(self, batch: Sequence[Example]) -> Tensor:
        def with_one(example: Example) -> Example:
            rng = random.Random(seed_from(torch.initial_seed(), example.context))
            count = min(1, len(example.distractors))
            return example._replace(distractors=tuple(rng.sample(example.distractors, count)))

        likelihoods = self._of_candidates(list(map(with_one, batch)))
        return self._mixed(likelihoods[:, 0], hinge(likelihoods / self.temperature))

    def vis_exp(self, draw: Draw, reward: Reward, batch: Sequence[Example]) -> Tensor:
        contexts = [example.context for example in batch]
        drawn = [s for each in draw(contexts, _SAMPLES, torch.initial_seed()) for s in each]
        owners = [context for context in contexts for _ in range(_SAMPLES)]
        own = self._likelihoods(contexts, [example.tokens for example in batch])
        likelihoods, rewards = self._likelihoods(owners, drawn), reward(drawn, owners)
        # A sample that runs into the length limit earns nothing, or babbling would pay best.
        rewards = rewards * rewards.new_tensor([sentence[-1] == END for sentence in drawn])
        term = policy_gradient(likelihoods.view(-1, _SAMPLES), rewards.view(-1, _SAMPLES))
        # That term's value means nothing, so the loss shows the reward in its place.
        return self._mixed(own, term - term.detach() - rewards.mean())

    def _mixed(self, likelihoods: Tensor, term: Tensor) -> Tensor:
        return (-self.lam * likelihoods + (1 - self.lam) * term).mean()

    def _of_candidates(self, batch: Sequence[Example]) -> Tensor:
        """[examples, candidates]; minus infinity where an example has fewer, and at least two."""
        candidates = [(example.context, *example.distractors) for example in batch]
        sentences = [e.tokens for e, each in zip(batch, candidates, strict=True) for _ in each]
        flat = self._likelihoods([context for each in candidates for context in each], sentences)
        rows = [*flat.split(list(map(len, candidates))), flat.new_zeros(2)]
        return pad_sequence(rows, batch_first=True, padding_value=-math.inf)[:-1]

    def _likelihoods(
        self, contexts: Sequence[Context], sentences: Sequence[Sequence[int]]
    ) -> Tensor:
        tokens = padded(sentences, self.read.device)
        return sentence_likelihoods(self.speaker, self.read(contexts), tokens)
