"""Learned RSA (Monroe and Potts 2015): a message is a subset of the target's attributes.

The net holds a θ for each fold of a cross-validation, and describes an entity with the θ that
never saw its fold. A message is a bit mask over the entity's attributes. To be a speaker like any
other, it says them in order, each with the probability of all the messages that go on so.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pragcli.core.text import END, PAD
from pragcli.data.item_features import attribute_vocabulary
from pragcli.data.kinds import ENTITIES
from pragcli.data.readers.tuna import FOLDS
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.inputs import Inputs
from pragcli.models.presets import SMALL_SCHEDULE, in_every_preset
from pragcli.models.speakers.recurrent import DecoderState, EncoderOutput, RecurrentNet
from pragcli.models.specs import ModelSpec

_IMPOSSIBLE = -1e4
_FLOOR = -30.0  # nats, for an attribute that the entity lacks: speakers' figures stay finite


class LearnedRsaNet(RecurrentNet):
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
        """log S0 or log S1 of every message, [entities, 2 ** attributes], under a fold's θ each."""
        # Among the rivals is a blank entity, or an attribute that all share would be no use to say.
        rivals = functional.pad(features[:, 1:], (0, 0, 0, 1), value=PAD)
        entities = rivals if self.pragmatic else rivals[:, :1]
        own, fold = entities[:, 0], folds[:, None, None]
        bits = _bits(own.shape[1], own.device)
        held = functional.one_hot(entities, len(self.types)).sum(dim=2).float()
        held[..., PAD] = 0
        weights = held @ self.pairs[folds].gather(2, own[:, None].expand(-1, len(self.types), -1))
        types = self.types[own]
        together = self.together[fold, types[:, :, None], types[:, None]].triu()
        form = ((bits @ together) * bits).sum(dim=-1) + self.lengths[folds][:, bits.sum(1).long()]
        barred = ((own == PAD).float() @ bits.T > 0) | (bits.sum(dim=1) == 0)
        scores = (weights @ bits.T + form[:, None]).masked_fill(barred[:, None], _IMPOSSIBLE)
        literal = scores.log_softmax(dim=-1)
        if not self.pragmatic:
            return literal[:, 0]
        listener = literal.log_softmax(dim=1)[:, 0]
        # The features of a message's form cancel in the listener, so they return as its cost.
        return (listener + form).masked_fill(barred, _IMPOSSIBLE).log_softmax(dim=-1)

    def training_likelihoods(self, inputs: Inputs, tokens: Tensor) -> Tensor:
        """Each message's log-probability under every θ but that of its fold: [contexts, folds - 1].

        What people said that is not true of the target is left out of the message.
        """
        features, count = self._features(inputs), self.config.folds
        others = (features[:, 0, :1] + torch.arange(1, count, device=tokens.device)) % count
        said = (features[:, 1, :, None] == tokens[:, None]).any(dim=-1) & (features[:, 1] != PAD)
        masks = (said * 2 ** torch.arange(said.shape[1], device=said.device)).sum(dim=1)
        table = self.messages(features.repeat_interleave(count - 1, dim=0), others.flatten())
        chosen = table.unflatten(0, others.shape)[torch.arange(len(masks)), :, masks]
        return chosen * (masks > 0)[:, None]

    def begin(self, inputs: Inputs) -> tuple[EncoderOutput, DecoderState]:
        features = self._features(inputs)
        table = self.messages(features, features[:, 0, 0])
        # For each mask, the mass of the messages that agree with it up to its last attribute.
        begun = [table.logsumexp(dim=1, keepdim=True)] + [
            table.unflatten(1, (-1, 2 ** (place + 1))).logsumexp(dim=1)[:, 2**place :]
            for place in range(features.shape[2])
        ]
        fixed = {"own": features[:, 1], "table": table, "begun": torch.cat(begun, dim=1)}
        return fixed, (features.new_zeros(len(features), 1),)

    def step(
        self, fixed: EncoderOutput, memory: DecoderState, tokens: Tensor
    ) -> tuple[Tensor, DecoderState]:
        own = fixed["own"][:, None].expand(*tokens.shape, -1)
        bits = 2 ** torch.arange(own.shape[-1], device=own.device)
        said = memory[0] | ((own == tokens[..., None]) * bits).sum(dim=-1)
        so_far = fixed["begun"].gather(1, said)[..., None]
        longer = fixed["begun"].gather(1, (said[..., None] | bits).flatten(1)).view_as(own)
        going = (longer - so_far).masked_fill(bits <= said[..., None], _FLOOR)
        logits = going.new_full((*tokens.shape, len(self.types)), _FLOOR).scatter(-1, own, going)
        logits[..., END] = fixed["table"].gather(1, said) - so_far[..., 0]
        return logits.clamp(min=_FLOOR), (said,)

    def forward(self, inputs: Inputs, tokens: Tensor) -> Tensor:
        (fixed, memory), logits = self.begin(inputs), []
        for token in tokens.split(1, dim=1):
            after, memory = self.step(fixed, memory, token)
            logits.append(after)
        return torch.cat(logits, dim=1)

    @staticmethod
    def _features(inputs: Any) -> Tensor:
        return inputs.features.long()[inputs.items]


def _bits(count: int, device: torch.device) -> Tensor:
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
