"""A trained listener scores by the dot product of a sentence's vector and a context's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pragcli.core.devices import precision
from pragcli.core.errors import UserError
from pragcli.core.sequences import batched, distinct
from pragcli.core.text import PAD
from pragcli.items.kinds import PHOTOS, REGIONS
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.inputs import InputReader, Inputs, padded
from pragcli.models.listeners.protocol import Candidates
from pragcli.models.presets import CHAR_SIZES, PAPER_SCHEDULE, SMALL_SCHEDULE
from pragcli.models.specs import ModelSpec

_SENTENCES_AT_ONCE = 256


class ListenerNet(nn.Module):
    """A convolutional sentence encoder, with a linear embedding of the class or else the photo."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.words = nn.Embedding(len(config.symbols), config.embedding, padding_idx=PAD)
        self.phrases = nn.Conv1d(config.embedding, config.hidden, kernel_size=5, padding=2)
        self.dropout = nn.Dropout(config.dropout)
        self.contexts = nn.Linear(len(config.classes) or config.channels, config.hidden)

    def sentence_vectors(self, tokens: Tensor) -> Tensor:
        phrases = self.phrases(self.words(tokens).transpose(1, 2)).relu()
        return self.dropout(phrases.masked_fill((tokens == PAD)[:, None], 0).amax(dim=-1))

    def context_vectors(self, inputs: Inputs) -> Tensor:
        if inputs.labels is not None:
            return self.contexts(
                functional.one_hot(inputs.labels, len(self.config.classes)).float()
            )
        assert inputs.features is not None
        return self.contexts(functional.normalize(inputs.features, dim=-1))[inputs.items]


@dataclass(frozen=True)
class TrainedListener:
    """A listener's network and the reader of its inputs, as a `Listener`."""

    net: Any  # gives `sentence_vectors` and `context_vectors`
    inputs: InputReader

    @torch.inference_mode()
    def __call__(self, sentences: Sequence[str], candidates: Candidates) -> list[list[float]]:
        scores = []
        for batch in batched(list(zip(sentences, candidates, strict=True)), _SENTENCES_AT_ONCE):
            tokens = [self.net.config.vocabulary.encode(sentence) for sentence, _ in batch]
            sentence_vectors = self.net.sentence_vectors(padded(tokens, self.inputs.device))
            contexts, places = distinct([context for _, each in batch for context in each])
            context_vectors = self.net.context_vectors(self.inputs(contexts))
            with precision(self.inputs.device, mixed=False):
                table = sentence_vectors.float() @ context_vectors.float().T
            if table.isnan().any():
                raise UserError(
                    "The run's listener returns NaN. Train it again with `pragcap train --model "
                    "listener --force`, at a lower `learning_rate`."
                )
            rows = [row for row, (_, each) in enumerate(batch) for _ in each]
            found = iter(table[rows, places].tolist())
            scores += [list(islice(found, len(each))) for _, each in batch]
        return scores


LISTENER = ModelSpec(
    name="listener",
    role="listener",
    network=ListenerNet,
    reads={PHOTOS.name: "pooled", REGIONS.name: "region"},
    class_input="instead",
    sizes={
        "paper": {"embedding": 512, "hidden": 512, "dropout": 0.5},
        "small": {"embedding": 64, "hidden": 192, "dropout": 0.2},
    },
    char_sizes=CHAR_SIZES,
    schedules={"paper": PAPER_SCHEDULE, "small": SMALL_SCHEDULE | {"epochs": 3}},
)
