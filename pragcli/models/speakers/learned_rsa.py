"""In learned RSA (Monroe and Potts 2015), a message is a subset of the target's attributes.

The net holds a θ for each fold of a cross-validation, and describes an entity with the θ that
never saw its fold. A message is a bit mask over the entity's attributes. To be a speaker like any
other, it emits them in order, each with the probability of the messages that continue so.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pragcli.core.text import END, PAD
from pragcli.items.features import attribute_vocabulary
from pragcli.items.kinds import ENTITIES, FOLDS
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.inputs import Inputs
from pragcli.models.presets import SMALL_SCHEDULE, in_every_preset
from pragcli.models.speakers.recurrent import DecoderState, EncoderOutput, RecurrentNet
from pragcli.models.specs import ModelSpec

IMPOSSIBLE = -1e4
_FLOOR = -30.0  # nats, for an attribute that the entity lacks: log-probabilities must be finite


class LearnedRsaNet(RecurrentNet):
    """A log-linear speaker S0, or if `pragmatic`, the speaker S1 that reasons about it."""

    types: Tensor

    def __init__(self, config: ModelConfig, pragmatic: bool) -> None:
        super().__init__(config)
        self.pragmatic = pragmatic
        names = [symbol.partition(":")[0] for symbol in config.symbols]
        kinds = sorted(set(names))
        self.register_buffer("types", torch.tensor(list(map(kinds.index, names))), persistent=False)
        folds, size = config.folds, len(config.symbols)
        self.pairs = nn.Parameter(torch.zeros(folds, size, size))  # target's, message's attribute
        self.together = nn.Parameter(torch.zeros(folds, len(kinds), len(kinds)))  # diagonal: alone
        self.lengths = nn.Parameter(torch.zeros(folds, config.channels + 1))

    def messages(self, features: Tensor, folds: Tensor) -> Tensor:
        """Return the log-probability of every message, [entities, 2 ** attributes].

        Each entity is described with the θ of its entry in `folds`.
        """
        scores, form, invalid = self._scores(features, folds)
        literal = scores.masked_fill(invalid[:, None], IMPOSSIBLE).log_softmax(dim=-1)
        if not self.pragmatic:
            return literal[:, 0]
        listener = literal.log_softmax(dim=1)[:, 0]
        # The features of a message's form cancel in the listener, so they return as its cost.
        return (listener + form).masked_fill(invalid, IMPOSSIBLE).log_softmax(dim=-1)

    def training_loss(
        self, inputs: Inputs, tokens: Tensor, targets: Callable[[], Inputs], penalty: float
    ) -> Tensor:
        """Return each fold's loss on the other folds. `targets` gives all that there are."""
        squares = sum(weights.square().sum() for weights in self.parameters())
        likelihoods = self.training_likelihoods(inputs, tokens)
        return penalty * squares / self.config.folds - likelihoods.mean()

    def _scores(self, features: Tensor, folds: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return θ·φ for each candidate and message, its part for form, and what can't be said."""
        # A blank entity is added, or an attribute that all share would be of no use to mention.
        candidates = functional.pad(features[:, 1:], (0, 0, 0, 1), value=PAD)
        entities = candidates if self.pragmatic else candidates[:, :1]
        own = entities[:, 0]
        bits = bit_masks(own.shape[1], own.device)
        attributes = functional.one_hot(entities, len(self.types)).sum(dim=2).float()
        attributes[..., PAD] = 0
        weights = attributes @ self.pairs[folds].gather(
            2, own[:, None].expand(-1, len(self.types), -1)
        )
        form = self._form(own, folds, bits)
        invalid = ((own == PAD).float() @ bits.T > 0) | (bits.sum(dim=1) == 0)
        return weights @ bits.T + form[:, None], form, invalid

    def _form(self, own: Tensor, folds: Tensor, bits: Tensor) -> Tensor:
        """Return the weight of each message's types of attribute and of its length."""
        types = self.types[own]
        together = self.together[folds[:, None, None], types[:, :, None], types[:, None]].triu()
        return ((bits @ together) * bits).sum(dim=-1) + self.lengths[folds][:, bits.sum(1).long()]

    def _examples(self, inputs: Inputs, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the examples' features, the folds that learn from each, and its message's mask."""
        features, count = self._features(inputs), self.config.folds
        others = (features[:, 0, :1] + torch.arange(1, count, device=tokens.device)) % count
        own = features[:, 1]
        mentioned = (own[..., None] == tokens[:, None]).any(dim=-1) & (own != PAD)
        places = torch.arange(own.shape[1], device=own.device)
        return features, others, (mentioned * 2**places).sum(dim=1)

    def training_likelihoods(self, inputs: Inputs, tokens: Tensor) -> Tensor:
        """Return each message's log-probability under the other folds' θ, [contexts, folds - 1].

        An attribute that a person mentioned but the target lacks is left out of the message.
        """
        features, others, masks = self._examples(inputs, tokens)
        table = self.messages(features.repeat_interleave(others.shape[1], dim=0), others.flatten())
        chosen = table.unflatten(0, others.shape)[torch.arange(len(masks)), :, masks]
        return chosen * (masks > 0)[:, None]

    def begin(self, inputs: Inputs) -> tuple[EncoderOutput, DecoderState]:
        features = self._features(inputs)
        table = self.messages(features, features[:, 0, 0])
        # For each mask, the mass of the messages that agree with it up to its last attribute.
        prefixes = [table.logsumexp(dim=1, keepdim=True)] + [
            table.unflatten(1, (-1, 2 ** (place + 1))).logsumexp(dim=1)[:, 2**place :]
            for place in range(features.shape[2])
        ]
        encoded = {"own": features[:, 1], "table": table, "prefixes": torch.cat(prefixes, dim=1)}
        return encoded, (features.new_zeros(len(features), 1),)

    def step(
        self, encoded: EncoderOutput, state: DecoderState, parents: Tensor, tokens: Tensor
    ) -> tuple[Tensor, DecoderState]:
        own = encoded["own"][:, None].expand(*tokens.shape, -1)
        bits = 2 ** torch.arange(own.shape[-1], device=own.device)
        mentioned = state[0].gather(1, parents) | ((own == tokens[..., None]) * bits).sum(dim=-1)
        so_far = encoded["prefixes"].gather(1, mentioned)[..., None]
        longer = (
            encoded["prefixes"].gather(1, (mentioned[..., None] | bits).flatten(1)).view_as(own)
        )
        continuations = (longer - so_far).masked_fill(bits <= mentioned[..., None], _FLOOR)
        logits = continuations.new_full((*tokens.shape, len(self.types)), _FLOOR).scatter(
            -1, own, continuations
        )
        logits[..., END] = encoded["table"].gather(1, mentioned) - so_far[..., 0]
        return logits.clamp(min=_FLOOR), (mentioned,)

    @staticmethod
    def _features(inputs: Any) -> Tensor:
        return inputs.features.long()[inputs.items]


def bit_masks(count: int, device: torch.device) -> Tensor:
    """Return every bit mask of `count` bits, [2 ** count, count]."""
    masks = torch.arange(2**count, device=device)[:, None]
    return (masks >> torch.arange(count, device=device) & 1).float()


LEARNED_S0 = ModelSpec(
    name="learned-s0",
    role="speaker",
    network=partial(LearnedRsaNet, pragmatic=False),
    reads={ENTITIES.name: "attributes"},
    vocabulary=attribute_vocabulary,
    sizes=in_every_preset({}),
    schedules=in_every_preset(
        SMALL_SCHEDULE | {"learning_rate": 0.1, "batch_size": 16, "epochs": 10}
    ),
    folds=FOLDS,
    l2_penalty=0.01,
    name_suffix="s0",
)
LEARNED_S1 = replace(
    LEARNED_S0, name="learned-s1", network=partial(LearnedRsaNet, pragmatic=True), name_suffix="s1"
)
