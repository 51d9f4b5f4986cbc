"""Learned RSA by the recipe of its authors' code, for comparison with their figures."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from pragcli.core.text import PAD
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.inputs import Inputs
from pragcli.models.presets import in_every_preset
from pragcli.models.speakers.learned_rsa import IMPOSSIBLE, LEARNED_S0, LearnedRsaNet, bit_masks

_LONGEST = 4  # attributes in a message


class PublishedRsaNet(LearnedRsaNet):
    """Its messages are short and cost nothing, and absent types of attribute are features too."""

    def __init__(self, config: ModelConfig, pragmatic: bool) -> None:
        super().__init__(config, pragmatic)
        self.absent = nn.Parameter(torch.zeros_like(self.together))  # both types are absent
        self.one_absent = nn.Parameter(torch.zeros_like(self.together))  # only the second is

    def messages(self, features: Tensor, folds: Tensor) -> Tensor:
        return self._logits(features, folds, None).log_softmax(dim=-1)

    def training_loss(
        self, inputs: Inputs, tokens: Tensor, targets: Callable[[], Inputs], penalty: float
    ) -> Tensor:
        """Return S1's log loss against newly drawn rivals, or S0's hinge loss."""
        features, others, masks = self._examples(inputs, tokens)
        features, masks = (x.repeat_interleave(others.shape[1], dim=0) for x in (features, masks))
        folds = others.flatten()
        if self.pragmatic:
            pool = self._features(targets())
            is_training = (pool[:, 0, 0] != folds[:, None]).float()
            features[:, 2:] = pool[is_training.multinomial(features.shape[1] - 2, True), 1]
        logits = self._logits(features, folds, masks)
        said = logits.gather(1, masks[:, None])[:, 0]
        if self.pragmatic:
            losses = logits.logsumexp(dim=1) - said
        else:
            margins = (logits + 1).scatter_add(1, masks[:, None], -torch.ones_like(logits))
            losses = margins.amax(dim=1) - said
        weights = torch.cat([each.flatten(1) for each in self.parameters()], dim=1)
        squares = weights.square().sum(dim=1)
        return (losses * (masks > 0) + penalty / 2 * squares[folds]).mean()

    def _logits(self, features: Tensor, folds: Tensor, said: Tensor | None) -> Tensor:
        """Return S0's scores or log L1. A person's message `said` counts even if it is long."""
        scores, _, invalid = self._scores(features, folds)
        invalid = invalid | (bit_masks(features.shape[2], folds.device).sum(dim=1) > _LONGEST)
        if said is not None:
            invalid = invalid.scatter(1, said[:, None], False)
        scores = scores.masked_fill(invalid[:, None], IMPOSSIBLE)
        if self.pragmatic:
            scores = scores.log_softmax(dim=-1).log_softmax(dim=1)
        return scores[:, 0].masked_fill(invalid, IMPOSSIBLE)

    def _form(self, own: Tensor, folds: Tensor, bits: Tensor) -> Tensor:
        types, unsaid = self.types[own], (1 - bits) * (own != PAD)[:, None]
        pairs = folds[:, None, None], types[:, :, None], types[:, None]
        weights = unsaid @ self.absent[pairs].triu() + bits @ self.one_absent[pairs]
        return super()._form(own, folds, bits) + (weights * unsaid).sum(dim=-1)


PUBLISHED_S0 = replace(
    LEARNED_S0,
    name="published-s0",
    network=partial(PublishedRsaNet, pragmatic=False),
    schedules=in_every_preset(
        {
            "optimizer": "adagrad",
            "learning_rate": 0.01,
            "batch_size": 1,
            "epochs": 10,
            "decay": 1,
            "decay_every": None,
        }
    ),
    name_suffix="published-s0",
)
PUBLISHED_S1 = replace(
    PUBLISHED_S0,
    name="published-s1",
    network=partial(PublishedRsaNet, pragmatic=True),
    name_suffix="published-s1",
)
