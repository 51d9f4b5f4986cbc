"""Show, Attend and Tell with a class as a further input (Vedantam et al., appendix 3).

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
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.width = config.bottleneck or config.channels
        self.narrow = nn.Linear(config.channels, self.width) if config.bottleneck else nn.Identity()
        self.keys = nn.Linear(self.width, config.attention)
        self.query = nn.Linear(config.hidden, config.attention, bias=False)
        self.relevance = nn.Linear(config.attention, 1, bias=False)
        self.gate = nn.Linear(config.hidden, 1)

    def prepare(self, features: Tensor) -> EncoderOutput:
        # Encoders differ a hundredfold in scale; this lets one learning rate suit them all.
        grid = self.narrow(functional.layer_norm(features, features.shape[1:]))
        return {"grid": grid, "keys": 2 * self.keys(grid)}

    def weights(self, fixed: EncoderOutput, hidden: Tensor) -> Tensor:
        """Where each row looks, [contexts, rows, places]. The rows share their context's grid."""
        # tanh(x) is 2 sigmoid(2x) - 1; softmax ignores the 1, and a CPU's sigmoid is far faster.
        scores = relevance(fixed["keys"], 2 * self.query(hidden), 2 * self.relevance.weight[0])
        return scores.softmax(dim=-1)

    def forward(self, fixed: EncoderOutput, hidden: Tensor) -> Tensor:
        return self.gate(hidden).sigmoid() * (self.weights(fixed, hidden) @ fixed["grid"])


class AttendNet(RecurrentNet):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        embedding, hidden = config.embedding, config.hidden
        self.attention = Attention(config) if config.reads else None
        seen = self.attention.width if self.attention else 0
        told = embedding if config.classes else 0
        self.words = nn.Embedding(len(config.symbols), embedding)
        if config.classes:
            self.classes = nn.Embedding(len(config.classes), embedding)
            self.class_gates = nn.Linear(embedding, 4 * hidden, bias=False)
            self.class_output = nn.Linear(embedding, embedding, bias=False)
        self.initial = nn.Linear(seen + told, 2 * hidden)
        self.word_gates = nn.Linear(embedding, 4 * hidden)
        self.state_gates = nn.Linear(hidden + seen, 4 * hidden, bias=False)
        self.state_output = nn.Linear(hidden + seen, embedding)
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(embedding, len(config.symbols))
        for table in (m for m in self.children() if isinstance(m, nn.Embedding)):
            nn.init.normal_(table.weight, std=0.3)

    def begin(self, inputs: Inputs) -> tuple[EncoderOutput, DecoderState]:
        fixed: EncoderOutput = {}
        summary = []
        if self.attention is not None:
            prepared = self.attention.prepare(inputs.features)  # type: ignore[arg-type]
            fixed |= {
                name: tensor.index_select(0, inputs.items) for name, tensor in prepared.items()
            }
            summary.append(fixed["grid"].mean(dim=1, keepdim=True))
        if self.config.classes:
            label = self.classes(inputs.labels)[:, None]
            fixed |= {"gates": self.class_gates(label), "output": self.class_output(label)}
            summary.append(label)
        return fixed, self.initial(torch.cat(summary, dim=-1)).tanh().chunk(2, dim=-1)

    def step(
        self, fixed: EncoderOutput, memory: DecoderState, tokens: Tensor
    ) -> tuple[Tensor, DecoderState]:
        words = self.words(tokens)
        if tokens.is_cpu:  # rows share few words, but finding them would make a GPU's host wait
            different, places = tokens.unique(return_inverse=True)
            gates = functional.embedding(places, self.word_gates(self.words(different)))
        else:
            gates = self.word_gates(words)
        state, memory = self._recur(fixed, memory, self._told(fixed, gates), self.state_gates)
        return self._logits(fixed, words, state), memory

    def forward(self, inputs: Inputs, tokens: Tensor) -> Tensor:
        fixed, memory = self.begin(inputs)
        words, states = self.words(tokens), []
        state_gates = RecurrentLinear(self.state_gates.weight)
        for gates in state_gates.summands(self._told(fixed, self.word_gates(words))).split(
            1, dim=1
        ):
            state, memory = self._recur(fixed, memory, gates, state_gates)
            states.append(state)
        return self._logits(fixed, words, torch.cat(states, dim=1))

    def looks(self, inputs: Inputs, tokens: Tensor) -> Tensor:
        """Where it looks before each of the tokens, [contexts, length, places]."""
        assert self.attention is not None
        (fixed, memory), weights = self.begin(inputs), []
        for before in functional.pad(tokens[:, :-1], (1, 0), value=START).split(1, dim=1):
            weights.append(self.attention.weights(fixed, memory[0]))
            _, memory = self.step(fixed, memory, before)
        return torch.cat(weights, dim=1)

    def _told(self, fixed: EncoderOutput, gates: Tensor) -> Tensor:
        return gates.add_(fixed["gates"]) if self.config.classes else gates

    def _recur(
        self,
        fixed: EncoderOutput,
        memory: DecoderState,
        gates: Tensor,
        state_gates: Callable[[Tensor], Tensor],
    ) -> tuple[Tensor, DecoderState]:
        """Give the new hidden state joined to what was seen, and the new memory."""
        hidden, cell = memory
        seen = [self.attention(fixed, hidden)] if self.attention is not None else []
        gates = state_gates(torch.cat([hidden, *seen], dim=-1)).add_(gates)
        hidden, cell = lstm_update(gates, cell)
        return torch.cat([hidden, *seen], dim=-1), (hidden, cell)

    def _logits(self, fixed: EncoderOutput, words: Tensor, state: Tensor) -> Tensor:
        mixed = words + self.state_output(state) + fixed.get("output", 0)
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
