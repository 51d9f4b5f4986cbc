"""Recurrent networks trained in a run, as speakers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pragcli.common.text import END, PAD, START, UNKNOWN
from pragcli.store.checkpoints import ModelConfig
from pragcli.store.inputs import InputReader, Inputs
from pragcli.store.records import Context

Fixed = dict[str, Tensor]  # what a context gives once, each [contexts, ...]
Memory = tuple[Tensor, ...]  # what changes with every token, each [contexts, rows, ...]


class RecurrentNet(nn.Module, ABC):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config

    @abstractmethod
    def begin(self, inputs: Inputs) -> tuple[Fixed, Memory]:
        """Encode the contexts, with one row each."""

    @abstractmethod
    def step(self, fixed: Fixed, memory: Memory, tokens: Tensor) -> tuple[Tensor, Memory]:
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
    fixed: Fixed
    memory: Memory
    log_probs: Tensor

    @classmethod
    def after(
        cls, net: RecurrentNet, fixed: Fixed, memory: Memory, tokens: Tensor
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
