"""This module makes a speaker of any recurrent network that was trained in a run."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pragcli.core.records import Context
from pragcli.core.text import END, PAD, START, UNKNOWN
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.inputs import InputReader, Inputs

EncoderOutput = dict[str, Tensor]  # computed once for a context, each [contexts, ...]
DecoderState = tuple[Tensor, ...]  # updated at every token, each [contexts, rows, ...]


class RecurrentNet(nn.Module, ABC):
    """A trainable speaker's network, which reads either a token or whole sentences at a time."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config

    @abstractmethod
    def begin(self, inputs: Inputs) -> tuple[EncoderOutput, DecoderState]:
        """Return the encoded contexts and the initial state, which has one row for each."""

    @abstractmethod
    def step(
        self, encoded: EncoderOutput, state: DecoderState, tokens: Tensor
    ) -> tuple[Tensor, DecoderState]:
        """Read one token a row, [contexts, rows], and return the next logits and state."""

    @abstractmethod
    def forward(self, inputs: Inputs, tokens: Tensor) -> Tensor:
        """Read whole sentences, [contexts, length], and return the logits after each token."""


def lstm_update(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """Return the new hidden and cell states, from gates in the order of `nn.LSTM`."""
    input_gate, forget_gate, candidate, output_gate = gates.chunk(4, dim=-1)
    cell = torch.addcmul(forget_gate.sigmoid() * cell, input_gate.sigmoid(), candidate.tanh())
    return output_gate.sigmoid() * cell.tanh(), cell


@dataclass(frozen=True)
class RecurrentState:
    """The sentences so far of a recurrent network, as the search's `State`."""

    net: RecurrentNet
    encoded: EncoderOutput
    state: DecoderState
    log_probs: Tensor

    @classmethod
    def after(
        cls, net: RecurrentNet, encoded: EncoderOutput, state: DecoderState, tokens: Tensor
    ) -> "RecurrentState":
        """Return the state after the network has read one more token in each row."""
        logits, state = net.step(encoded, state, tokens)
        return cls(net, encoded, state, logits.float().log_softmax(dim=-1))

    def select(self, contexts: Tensor) -> "RecurrentState":
        encoded = {name: tensor[contexts] for name, tensor in self.encoded.items()}
        state = tuple(tensor[contexts] for tensor in self.state)
        return RecurrentState(self.net, encoded, state, self.log_probs[contexts])

    def advance(self, parents: Tensor, tokens: Tensor) -> "RecurrentState":
        contexts = torch.arange(len(parents), device=parents.device)[:, None]
        state = tuple(tensor[contexts, parents] for tensor in self.state)
        return self.after(self.net, self.encoded, state, tokens)


@dataclass(frozen=True)
class RecurrentSpeaker:
    """A recurrent network and the reader of its inputs, as the search's `Speaker`."""

    net: RecurrentNet
    inputs: InputReader

    end_tokens = (END,)
    banned_tokens = (PAD, START, UNKNOWN)

    @property
    def max_length(self) -> int:
        return self.net.config.vocabulary.max_length

    @property
    def rows_at_once(self) -> int:
        return 640 if self.inputs.device.type == "cpu" else 2560

    def start(self, contexts: Sequence[Context]) -> RecurrentState:
        first = torch.full((len(contexts), 1), START, device=self.inputs.device)
        return RecurrentState.after(self.net, *self.net.begin(self.inputs(contexts)), first)

    def text(self, tokens: Sequence[int]) -> str:
        return self.net.config.vocabulary.decode(tokens)

    def tokens(self, text: str) -> list[int]:
        return self.net.config.vocabulary.encode(text)
