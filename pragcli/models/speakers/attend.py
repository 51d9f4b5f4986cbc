"""This is Show, Attend and Tell with a class as a further input (Vedantam et al., appendix 3).

Without classes it is the model of Xu et al.; without a photo it is the blind speaker.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from pragcli.core.text import START
from pragcli.data.kinds import PHOTOS
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.inputs import Inputs
from pragcli.models.presets import CHAR_SIZES, PAPER_SCHEDULE, SMALL_SCHEDULE
from pragcli.models.speakers.recurrent import DecoderState, EncoderOutput, RecurrentNet, lstm_update
from pragcli.models.speakers.recurrent_linear import RecurrentLinear
from pragcli.models.speakers.relevance import relevance
from pragcli.models.specs import ModelSpec


class Attention(nn.Module):
    """Gated additive attention over the places of a photo's feature grid."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.width = config.bottleneck or config.channels
        self.narrow = nn.Linear(config.channels, self.width) if config.bottleneck else nn.Identity()
        self.keys = nn.Linear(self.width, config.attention)
        self.query = nn.Linear(config.hidden, config.attention, bias=False)
        self.relevance = nn.Linear(config.attention, 1, bias=False)
        self.gate = nn.Linear(config.hidden, 1)

    def prepare(self, features: Tensor) -> EncoderOutput:
        """Return the grid and its keys, which are computed once for all the steps."""
        # Encoders differ a hundredfold in scale; this lets one learning rate suit them all.
        grid = self.narrow(functional.layer_norm(features, features.shape[1:]))
        return {"grid": grid, "keys": 2 * self.keys(grid)}

    def weights(self, encoded: EncoderOutput, hidden: Tensor) -> Tensor:
        """Return each row's attention over its context's grid, [contexts, rows, places]."""
        # tanh(x) is 2 sigmoid(2x) - 1; softmax ignores the 1, and a CPU's sigmoid is far faster.
        scores = relevance(encoded["keys"], 2 * self.query(hidden), 2 * self.relevance.weight[0])
        return scores.softmax(dim=-1)

    def forward(self, encoded: EncoderOutput, hidden: Tensor) -> Tensor:
        return self.gate(hidden).sigmoid() * (self.weights(encoded, hidden) @ encoded["grid"])


class AttendNet(RecurrentNet):
    """An LSTM that attends to a photo, is given a class, or both."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        embedding, hidden = config.embedding, config.hidden
        self.attention = Attention(config) if config.reads else None
        photo_width = self.attention.width if self.attention else 0
        class_width = embedding if config.classes else 0
        self.words = nn.Embedding(len(config.symbols), embedding)
        if config.classes:
            self.classes = nn.Embedding(len(config.classes), embedding)
            self.class_gates = nn.Linear(embedding, 4 * hidden, bias=False)
            self.class_output = nn.Linear(embedding, embedding, bias=False)
        self.initial = nn.Linear(photo_width + class_width, 2 * hidden)
        self.word_gates = nn.Linear(embedding, 4 * hidden)
        self.state_gates = nn.Linear(hidden + photo_width, 4 * hidden, bias=False)
        self.state_output = nn.Linear(hidden + photo_width, embedding)
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(embedding, len(config.symbols))
        for table in (m for m in self.children() if isinstance(m, nn.Embedding)):
            nn.init.normal_(table.weight, std=0.3)

    def begin(self, inputs: Inputs) -> tuple[EncoderOutput, DecoderState]:
        encoded: EncoderOutput = {}
        summary = []
        if self.attention is not None:
            prepared = self.attention.prepare(inputs.features)  # type: ignore[arg-type]
            encoded |= {
                name: tensor.index_select(0, inputs.items) for name, tensor in prepared.items()
            }
            summary.append(encoded["grid"].mean(dim=1, keepdim=True))
        if self.config.classes:
            label = self.classes(inputs.labels)[:, None]
            encoded |= {"gates": self.class_gates(label), "output": self.class_output(label)}
            summary.append(label)
        return encoded, self.initial(torch.cat(summary, dim=-1)).tanh().chunk(2, dim=-1)

    def step(
        self, encoded: EncoderOutput, state: DecoderState, tokens: Tensor
    ) -> tuple[Tensor, DecoderState]:
        words = self.words(tokens)
        if tokens.is_cpu:  # rows share few words, but finding them would make a GPU's host wait
            distinct_tokens, places = tokens.unique(return_inverse=True)
            gates = functional.embedding(places, self.word_gates(self.words(distinct_tokens)))
        else:
            gates = self.word_gates(words)
        joined, state = self._recur(
            encoded, state, self._add_class_gates(encoded, gates), self.state_gates
        )
        return self._logits(encoded, words, joined), state

    def forward(self, inputs: Inputs, tokens: Tensor) -> Tensor:
        encoded, state = self.begin(inputs)
        words, steps = self.words(tokens), []
        state_gates = RecurrentLinear(self.state_gates.weight)
        for gates in state_gates.summands(
            self._add_class_gates(encoded, self.word_gates(words))
        ).split(1, dim=1):
            joined, state = self._recur(encoded, state, gates, state_gates)
            steps.append(joined)
        return self._logits(encoded, words, torch.cat(steps, dim=1))

    def attention_maps(self, inputs: Inputs, tokens: Tensor) -> Tensor:
        """Return the attention weights before each token, [contexts, length, places]."""
        assert self.attention is not None
        (encoded, state), weights = self.begin(inputs), []
        for previous in functional.pad(tokens[:, :-1], (1, 0), value=START).split(1, dim=1):
            weights.append(self.attention.weights(encoded, state[0]))
            _, state = self.step(encoded, state, previous)
        return torch.cat(weights, dim=1)

    def _add_class_gates(self, encoded: EncoderOutput, gates: Tensor) -> Tensor:
        return gates.add_(encoded["gates"]) if self.config.classes else gates

    def _recur(
        self,
        encoded: EncoderOutput,
        state: DecoderState,
        gates: Tensor,
        state_gates: Callable[[Tensor], Tensor],
    ) -> tuple[Tensor, DecoderState]:
        """Return the new hidden state joined to the attended features, and the new state."""
        hidden, cell = state
        attended = [self.attention(encoded, hidden)] if self.attention is not None else []
        gates = state_gates(torch.cat([hidden, *attended], dim=-1)).add_(gates)
        hidden, cell = lstm_update(gates, cell)
        return torch.cat([hidden, *attended], dim=-1), (hidden, cell)

    def _logits(self, encoded: EncoderOutput, words: Tensor, joined: Tensor) -> Tensor:
        mixed = words + self.state_output(joined) + encoded.get("output", 0)
        return self.output(self.dropout(mixed))


ATTEND = ModelSpec(
    name="attend",
    role="speaker",
    network=AttendNet,
    reads={PHOTOS.name: "grid"},
    sizes={
        "paper": {"embedding": 512, "hidden": 1800, "attention": 512, "dropout": 0.5},
        "small": {
            "embedding": 160,
            "hidden": 256,
            "attention": 64,
            "dropout": 0.2,
            "bottleneck": 128,
        },
    },
    char_sizes=CHAR_SIZES,
    schedules={"paper": PAPER_SCHEDULE, "small": SMALL_SCHEDULE},
)
BLIND = ModelSpec(
    name="blind",
    role="blind speaker",
    network=AttendNet,
    reads={PHOTOS.name: None},
    class_input="only",
    sizes=ATTEND.sizes,
    char_sizes=CHAR_SIZES,
    schedules={"paper": PAPER_SCHEDULE, "small": SMALL_SCHEDULE | {"epochs": 3}},
)
