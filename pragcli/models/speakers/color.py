"""The literal colour speaker (Monroe et al. 2017) reads the distractors, then the target."""

import torch
from torch import Tensor

from pragcli.items.kinds import COLORS
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.nn.fourier import FEATURES, hsv_features
from pragcli.models.nn.lstm import Lstm
from pragcli.models.presets import COLOR_SCHEDULE, in_every_preset
from pragcli.models.speakers.show_tell import FEATURE_SCALE, ShowTellNet
from pragcli.models.specs import ModelSpec


class ColorSpeakerNet(ShowTellNet):
    """Show and Tell, with a second LSTM's summary of three colours in place of a photo."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config.model_copy(update={"channels": config.hidden}))
        self.colors = Lstm(FEATURES, config.hidden, batch_first=True)

    def item_vectors(self, features: Tensor) -> Tensor:
        if self.training:  # the distractors' order means nothing
            swapped = features[:, [1, 0, 2]]
            features = torch.where(torch.rand(()) < 0.5, swapped, features)
        return self.colors(hsv_features(features))[0][:, -1] / FEATURE_SCALE


COLOR_SPEAKER = ModelSpec(
    name="color",
    role="speaker",
    network=ColorSpeakerNet,
    reads={COLORS.name: "colors"},
    sizes=in_every_preset({"embedding": 128, "hidden": 128, "dropout": 0.2, "reminded": True}),
    schedules=in_every_preset(COLOR_SCHEDULE),
)
