"""This module makes a speaker of any recurrent network that was trained in a run."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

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
        self, encoded: EncoderOutput, state: DecoderState, parents: Tensor, tokens: Tensor
    ) -> tuple[Tensor, DecoderState]:
        """Return the logits and state of new rows, each the row `parents` followed by a token."""

    def forward(self, inputs: Inputs, tokens: Tensor) -> Tensor:
        """Read whole sentences, [contexts, length], and return the logits after each token."""
        (encoded, state), logits = self.begin(inputs), []
        for token in tokens.split(1, dim=1):
            step_logits, state = self.step(encoded, state, torch.zeros_like(token), token)
            logits.append(step_logits)
        return torch.cat(logits, dim=1)

    def likelihoods(self, inputs: Inputs, sentences: Tensor) -> Tensor:
        """Return log p(sentence | context) for padded sentences [contexts, length]."""
        logits = self(inputs, previous_tokens(sentences))
        losses = functional.cross_entropy(
            logits.flatten(0, 1), sentences.flatten(), ignore_index=PAD, reduction="none"
        )
        return -losses.view_as(sentences).sum(dim=1)


def previous_tokens(sentences: Tensor) -> Tensor:
    """Return the token that a network reads before each one of the sentences."""
    return functional.pad(sentences[:, :-1], (1, 0), value=START)


def rows_of(state: DecoderState, rows: Tensor) -> DecoderState:
    """Return the state of the given rows of each context, [contexts, new rows]."""
    places = rows + state[0].shape[1] * torch.arange(len(rows), device=rows.device)[:, None]
    return tuple(
        tensor.flatten(0, 1).index_select(0, places.flatten()).unflatten(0, rows.shape)
        for tensor in state
    )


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
        cls,
        net: RecurrentNet,
        encoded: EncoderOutput,
        state: DecoderState,
        parents: Tensor,
        tokens: Tensor,
    ) -> "RecurrentState":
        """Return the state after the network has read one more token in each row."""
        logits, state = net.step(encoded, state, parents, tokens)
        return cls(net, encoded, state, logits.float().log_softmax(dim=-1))

    def select(self, contexts: Tensor) -> "RecurrentState":
        encoded = {name: tensor[contexts] for name, tensor in self.encoded.items()}
        state = tuple(tensor[contexts] for tensor in self.state)
        return RecurrentState(self.net, encoded, state, self.log_probs[contexts])

    def advance(self, parents: Tensor, tokens: Tensor) -> "RecurrentState":
        return self.after(self.net, self.encoded, self.state, parents, tokens)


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
        encoded, state = self.net.begin(self.inputs(contexts))
        return RecurrentState.after(self.net, encoded, state, torch.zeros_like(first), first)

    def text(self, tokens: Sequence[int]) -> str:
        return self.net.config.vocabulary.decode(tokens)

    def tokens(self, text: str) -> list[int]:
        return self.net.config.vocabulary.encode(text)
