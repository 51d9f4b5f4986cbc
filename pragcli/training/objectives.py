"""Defines the objectives that a speaker can be trained with, and the pragmatic ones' losses."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pragcli.core.records import Context
from pragcli.core.sequences import seed_from
from pragcli.core.text import END
from pragcli.decoding.rollouts import draw
from pragcli.models.inputs import InputReader, padded
from pragcli.models.speakers.recurrent import RecurrentNet, RecurrentSpeaker
from pragcli.training.examples import Example
from pragcli.training.losses import likelihood_loss
from pragcli.training.parallel import Loss

MARGIN = 1.0  # nats
_SAMPLES = 2

Draw = Callable[[Sequence[Context], int, int], list[list[list[int]]]]  # contexts, count, seed
Reward = Callable[[Sequence[Sequence[int]], Sequence[Context]], Tensor]


def mutual_information(likelihoods: Tensor) -> Tensor:
    """Return -log [p(s | target) / Σ p(s | candidate)], from [sentences, candidates]."""
    return likelihoods.logsumexp(dim=1) - likelihoods[:, 0]


def hinge(likelihoods: Tensor) -> Tensor:
    """Return max(0, margin - log p(s | target) + log p(s | first distractor))."""
    return (MARGIN - likelihoods[:, 0] + likelihoods[:, 1]).relu()


def policy_gradient(likelihoods: Tensor, rewards: Tensor) -> Tensor:
    """Return a loss whose gradient is, on average, minus that of the expected reward.

    Both inputs are [contexts, samples]. A sample's baseline is the others' mean, which is unbiased.
    """
    baseline = (rewards.sum(dim=1, keepdim=True) - rewards) / (rewards.shape[1] - 1)
    return -((rewards - baseline) * likelihoods).mean(dim=1)


@dataclass(frozen=True)
class PragmaticLosses:
    """The pragmatic losses of one speaker, each mixed with the likelihood by `lam`."""

    speaker: RecurrentNet
    read: InputReader
    lam: float
    temperature: float = 1.0  # above 1, MMI asks for more evidence than the true odds give

    def mmi(self, batch: Sequence[Example]) -> Tensor:
        """Return the loss that asks each caption to be likelier for its target than for others."""
        likelihoods = self._candidate_likelihoods(batch)
        return self._mixed(likelihoods[:, 0], mutual_information(likelihoods / self.temperature))

    def mmi_margin(self, batch: Sequence[Example]) -> Tensor:
        """Return the hinge form of the MMI loss, against one random distractor."""

        def with_one_distractor(example: Example) -> Example:
            rng = random.Random(seed_from(torch.initial_seed(), example.context))
            count = min(1, len(example.distractors))
            return example._replace(distractors=tuple(rng.sample(example.distractors, count)))

        likelihoods = self._candidate_likelihoods(list(map(with_one_distractor, batch)))
        return self._mixed(likelihoods[:, 0], hinge(likelihoods / self.temperature))

    def vis_exp(self, draw: Draw, reward: Reward, batch: Sequence[Example]) -> Tensor:
        """Return the loss that rewards sampled captions by REINFORCE."""
        contexts = [example.context for example in batch]
        samples = [s for each in draw(contexts, _SAMPLES, torch.initial_seed()) for s in each]
        sample_contexts = [context for context in contexts for _ in range(_SAMPLES)]
        own = self._likelihoods(contexts, [example.tokens for example in batch])
        likelihoods = self._likelihoods(sample_contexts, samples)
        rewards = reward(samples, sample_contexts)
        # A sample that runs into the length limit earns nothing, or babbling would pay best.
        rewards = rewards * rewards.new_tensor([sentence[-1] == END for sentence in samples])
        term = policy_gradient(likelihoods.view(-1, _SAMPLES), rewards.view(-1, _SAMPLES))
        # That term's value means nothing, so the loss shows the reward in its place.
        return self._mixed(own, term - term.detach() - rewards.mean())

    def _mixed(self, likelihoods: Tensor, term: Tensor) -> Tensor:
        return (-self.lam * likelihoods + (1 - self.lam) * term).mean()

    def _candidate_likelihoods(self, batch: Sequence[Example]) -> Tensor:
        """Return log p(sentence | candidate), [examples, candidates], with the target first.

        There are at least two columns, padded with minus infinity.
        """
        candidates = [(example.context, *example.distractors) for example in batch]
        sentences = [e.tokens for e, each in zip(batch, candidates, strict=True) for _ in each]
        flat = self._likelihoods([context for each in candidates for context in each], sentences)
        rows = [*flat.split(list(map(len, candidates))), flat.new_zeros(2)]
        return pad_sequence(rows, batch_first=True, padding_value=-math.inf)[:-1]

    def _likelihoods(
        self, contexts: Sequence[Context], sentences: Sequence[Sequence[int]]
    ) -> Tensor:
        tokens = padded(sentences, self.read.device)
        return self.speaker.likelihoods(self.read(contexts), tokens)


@dataclass(frozen=True, kw_only=True)
class TrainingObjective:
    """An objective's loss, its default weight, and what it needs besides the captions."""

    name: str  # as `objective` takes it and a run stores it
    loss: Callable[[PragmaticLosses, Reward], Loss]
    lam: float | None = None  # the default weight of the likelihood, if there is another term
    contrastive: bool = False  # it compares the target with distractors, at a `temperature`
    rewarded: bool = False  # a trained listener rewards the samples of a trained speaker

    @property
    def pragmatic(self) -> bool:
        """Whether it adds a term to the likelihood, and by default fine-tunes the run's speaker."""
        return self.lam is not None


def _vis_exp_loss(losses: PragmaticLosses, reward: Reward) -> Loss:
    net: Any = losses.speaker
    speaker = RecurrentSpeaker(net, losses.read)
    return partial(losses.vis_exp, partial(draw, speaker, max_length=speaker.max_length), reward)


LIKELIHOOD = TrainingObjective(
    name="likelihood", loss=lambda losses, _: partial(likelihood_loss, losses.speaker, losses.read)
)
VIS_EXP = TrainingObjective(name="vis-exp", loss=_vis_exp_loss, lam=0.07, rewarded=True)
MMI = TrainingObjective(name="mmi", loss=lambda losses, _: losses.mmi, lam=0.03, contrastive=True)
MMI_MARGIN = TrainingObjective(
    name="mmi-margin", loss=lambda losses, _: losses.mmi_margin, lam=0.1, contrastive=True
)

OBJECTIVES = {objective.name: objective for objective in (LIKELIHOOD, VIS_EXP, MMI, MMI_MARGIN)}
