"""Recurrent networks trained in a run, as speakers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pragcli.core.records import Context
from pragcli.core.text import END, PAD, START, UNKNOWN
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.inputs import InputReader, Inputs

EncoderOutput = dict[str, Tensor]  # what a context gives once, each [contexts, ...]
DecoderState = tuple[Tensor, ...]  # what changes with every token, each [contexts, rows, ...]


class RecurrentNet(nn.Module, ABC):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config

    @abstractmethod
    def begin(self, inputs: Inputs) -> tuple[EncoderOutput, DecoderState]:
        """Encode the contexts, with one row each."""

    @abstractmethod
    def step(
        self, fixed: EncoderOutput, memory: DecoderState, tokens: Tensor
    ) -> tuple[Tensor, DecoderState]:
        """Read one token a row, [contexts, rows], and give the logits of the next."""

    @abstractmethod
    def forward(self, inputs: Inputs, tokens: Tensor) -> Tensor:
        """Read whole sentences, [contexts, length], and give the logits after each token."""


def lstm_update(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """The new hidden and cell states, from gates in the order of `nn.LSTM`."""
    enter, forget, candidate, leave = gates.chunk(4, dim=-1)
    cell = torch.addcmul(forget.sigmoid() * cell, enter.sigmoid(), candidate.tanh())
    return leave.sigmoid() * cell.tanh(), cell


@dataclass(frozen=True)
class RecurrentState:
    net: RecurrentNet
    fixed: EncoderOutput
    memory: DecoderState
    log_probs: Tensor

    @classmethod
    def after(
        cls, net: RecurrentNet, fixed: EncoderOutput, memory: DecoderState, tokens: Tensor
    ) -> "RecurrentState":
        logits, memory = net.step(fixed, memory, tokens)
        return cls(net, fixed, memory, logits.float().log_softmax(dim=-1))

    def select(self, contexts: Tensor) -> "RecurrentState":
        fixed = {name: tensor[contexts] for name, tensor in self.fixed.items()}
        memory = tuple(tensor[contexts] for tensor in self.memory)
        return RecurrentState(self.net, fixed, memory, self.log_probs[contexts])

    def advance(self, parents: Tensor, tokens: Tensor) -> "RecurrentState":
        contexts = torch.arange(len(parents), device=parents.device)[:, None]
        memory = tuple(tensor[contexts, parents] for tensor in self.memory)
        return self.after(self.net, self.fixed, memory, tokens)


@dataclass(frozen=True)
class RecurrentSpeaker:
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
