"""Show and Tell (Vinyals et al.): an LSTM that reads the photo as its first word.

With `reminded`, the photo also joins every later input and output. That is not the published
model, but it learns to use the photo far sooner, and characters make sentences too long without it.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pragcli.data.kinds import PHOTOS, REGIONS
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.inputs import Inputs
from pragcli.models.presets import CHAR_SIZES, PAPER_SCHEDULE, SMALL_SCHEDULE
from pragcli.models.speakers.recurrent import DecoderState, EncoderOutput, RecurrentNet, lstm_update
from pragcli.models.specs import ModelSpec

FEATURE_SCALE = 0.2  # of the features; at full scale they swamp the words and saturate the gates
_GEOMETRY = 5  # a region's last features: its corners and area
_GEOMETRY_LOUDNESS = 20  # so that five numbers are heard among a thousand


class ShowTellNet(RecurrentNet):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.encoder: nn.Module | None = None  # its own, when that is fine-tuned
        self.photo = nn.Linear(config.channels, config.embedding)
        self.words = nn.Embedding(len(config.symbols), config.embedding)
        self.lstm: Any = nn.LSTM(config.embedding, config.hidden, batch_first=True)
        self.dropout = nn.Dropout(config.dropout)
        self.output = nn.Linear(config.hidden, len(config.symbols))
        if config.reminded:
            self.photo_output = nn.Linear(config.channels, config.hidden)
        nn.init.normal_(self.words.weight, std=0.3)
        # An open forget gate carries the photo to the end of the sentence from the first step on.
        nn.init.constant_(self.lstm.get_parameter("bias_hh_l0").chunk(4)[1], 1)

    def train(self, mode: bool = True) -> "ShowTellNet":
        super().train(mode)
        if self.encoder is not None:
            self.encoder.eval()  # small batches would ruin its normalisation statistics
        return self

    def see(self, features: Tensor) -> Tensor:
        """One vector of `channels` for each item, of about unit scale."""
        if self.encoder is not None and features.ndim == 4:
            features = self.encoder(features)["pooled"]
        if self.config.reads != "region":
            return functional.layer_norm(features, features.shape[1:])
        seen, geometry = features[:, :-_GEOMETRY], features[:, -_GEOMETRY:]
        seen = functional.layer_norm(seen, seen.shape[1:])
        return torch.cat([seen, _GEOMETRY_LOUDNESS * (geometry - 0.5)], dim=1)

    def begin(self, inputs: Inputs) -> tuple[EncoderOutput, DecoderState]:
        assert inputs.features is not None
        features = self.see(inputs.features)[inputs.items, None]
        features = FEATURE_SCALE * self.dropout(features)
        photo = self.photo(features)
        memory = tuple(part.transpose(0, 1) for part in self.lstm(photo)[1])
        if not self.config.reminded:
            return {}, memory
        return {"input": photo, "output": self.photo_output(features)}, memory

    def step(
        self, fixed: EncoderOutput, memory: DecoderState, tokens: Tensor
    ) -> tuple[Tensor, DecoderState]:
        lstm, (hidden, cell) = self.lstm, memory
        gates = functional.linear(self._read(fixed, tokens), lstm.weight_ih_l0, lstm.bias_ih_l0)
        gates += functional.linear(hidden, lstm.weight_hh_l0, lstm.bias_hh_l0)
        hidden, cell = lstm_update(gates, cell)
        return self._logits(fixed, hidden), (hidden, cell)

    def forward(self, inputs: Inputs, tokens: Tensor) -> Tensor:
        fixed, memory = self.begin(inputs)
        memory = tuple(part.transpose(0, 1).contiguous() for part in memory)
        return self._logits(fixed, self.lstm(self._read(fixed, tokens), memory)[0])

    def _read(self, fixed: EncoderOutput, tokens: Tensor) -> Tensor:
        return self.dropout(self.words(tokens)) + fixed.get("input", 0)

    def _logits(self, fixed: EncoderOutput, hidden: Tensor) -> Tensor:
        return self.output(self.dropout(hidden) + fixed.get("output", 0))


SHOW_TELL = ModelSpec(
    name="show-tell",
    role="speaker",
    network=ShowTellNet,
    reads={PHOTOS.name: "pooled", REGIONS.name: "region"},
    class_input="never",
    sizes={
        "paper": {"embedding": 512, "hidden": 512, "dropout": 0.5},
        "small": {"embedding": 256, "hidden": 256, "dropout": 0.3, "reminded": True},
    },
    char_sizes=CHAR_SIZES,
    schedules={
        "paper": PAPER_SCHEDULE | {"optimizer": "adam", "learning_rate": 4e-4},
        "small": SMALL_SCHEDULE | {"epochs": 6},
    },
    finetunes_encoder_on=(PHOTOS.name,),
)
