"""This is Show, Attend and Tell with a class as a further input (Vedantam et al., appendix 3).

Without classes it is the model of Xu et al.; without a photo it is the blind speaker.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from pragcli.core.text import PAD
from pragcli.items.kinds import PHOTOS
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.inputs import Inputs
from pragcli.models.nn.attention import Attention, prepared_keys
from pragcli.models.nn.fused_lstm import fused_lstm
from pragcli.models.nn.output_layer import target_log_probs
from pragcli.models.presets import CHAR_SIZES, PAPER_SCHEDULE, SMALL_SCHEDULE
from pragcli.models.speakers.recurrent import (
    DecoderState,
    EncoderOutput,
    RecurrentNet,
    lstm_update,
    previous_tokens,
    rows_of,
)
from pragcli.models.specs import ModelSpec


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
        encoded, state = self._encode(inputs)
        if self.attention is not None:
            encoded |= prepared_keys(encoded.pop("keys"))
        return encoded, state

    def step(
        self, encoded: EncoderOutput, state: DecoderState, parents: Tensor, tokens: Tensor
    ) -> tuple[Tensor, DecoderState]:
        # Rows with the same parent differ only in their token, so they share the largest product.
        hidden, cell = state
        attended = [self.attention(encoded, hidden)] if self.attention is not None else []
        read = torch.cat([hidden, *attended], dim=-1)
        places = torch.arange(hidden.shape[:2].numel(), device=read.device).view(hidden.shape[:2])
        cell, places, *attended = rows_of((cell, places, *attended), parents)
        gates = _once_each(lambda rows: self.state_gates(read.flatten(0, 1)[rows]), places)
        gates += self._token_gates(tokens)
        hidden, cell = lstm_update(gates.add_(encoded.get("gates", 0)), cell)
        mixed = self._mixed(tokens, torch.cat([hidden, *attended], dim=-1), encoded.get("output"))
        return self.output(self.dropout(mixed)), (hidden, cell)

    def likelihoods(self, inputs: Inputs, sentences: Tensor) -> Tensor:
        """Return what the base class would, but skip padding and fuse the loop over steps."""
        order, batch_sizes, rows, steps = _packed(sentences)
        encoded, state = self._encode(inputs.select(order))
        of_class = {name: encoded[name][:, 0] for name in ("gates", "output") if name in encoded}
        of_class = {name: tensor.index_select(0, rows) for name, tensor in of_class.items()}
        places = order[rows], steps
        tokens = previous_tokens(sentences)[places]
        gates = self._token_gates(tokens).add_(of_class.get("gates", 0))
        joined = fused_lstm(
            gates, batch_sizes, state, self.state_gates.weight, self.attention, encoded
        )
        # The mask has a row for each sentence, which is how workers share a batch's dropout.
        mask = self.dropout(joined.new_ones(*sentences.shape, self.config.embedding))[places]
        mixed = mask * self._mixed(tokens, joined, of_class.get("output"))
        log_probs = target_log_probs(self.output, mixed, sentences[places])
        by_sentence = log_probs.new_zeros(sentences.shape).index_put(places, log_probs)
        return by_sentence.masked_fill(sentences == PAD, 0).sum(dim=1)

    def attention_maps(self, inputs: Inputs, tokens: Tensor) -> Tensor:
        """Return the attention weights before each token, [contexts, length, places]."""
        assert self.attention is not None
        (encoded, state), weights = self.begin(inputs), []
        for previous in previous_tokens(tokens).split(1, dim=1):
            weights.append(self.attention.weights(encoded, state[0]))
            _, state = self.step(encoded, state, torch.zeros_like(previous), previous)
        return torch.cat(weights, dim=1)

    def _encode(self, inputs: Inputs) -> tuple[EncoderOutput, DecoderState]:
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

    def _token_gates(self, tokens: Tensor) -> Tensor:
        return _once_each(lambda distinct: self.word_gates(self.words(distinct)), tokens)

    def _mixed(self, tokens: Tensor, joined: Tensor, of_class: Tensor | None) -> Tensor:
        """Return the output layer's input, from the hidden state and the attended features."""
        mixed = self.words(tokens) + self.state_output(joined)
        return mixed if of_class is None else mixed + of_class


def _once_each(vectors_of: Callable[[Tensor], Tensor], indices: Tensor) -> Tensor:
    """Return `vectors_of(indices)`, which a CPU computes once for each distinct index."""
    if not indices.is_cpu:  # finding them would make a GPU's host wait
        return vectors_of(indices)
    distinct, places = indices.unique(return_inverse=True)
    return functional.embedding(places, vectors_of(distinct))


def _packed(sentences: Tensor) -> tuple[Tensor, list[int], Tensor, Tensor]:
    """Return the sentences' order by length, each step's batch size, and each token's row and step.

    A GPU keeps the padding, since reading the lengths would make its host wait.
    """
    count, length = sentences.shape
    rows, steps = (torch.arange(size, device=sentences.device) for size in (count, length))
    if not sentences.is_cpu:
        return rows, [count] * length, rows.repeat(length), steps.repeat_interleave(count)
    lengths, order = (sentences != PAD).sum(dim=1).clamp(min=1).sort(descending=True, stable=True)
    steps, rows = (steps[:, None] < lengths).nonzero().unbind(dim=1)
    return order, steps.bincount().tolist(), rows, steps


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
