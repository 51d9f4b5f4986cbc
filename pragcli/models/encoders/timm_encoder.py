"""Encode photos with any timm model."""

from typing import Any

import timm
import torch
from PIL import Image
from timm.data import resolve_model_data_config
from torch import Tensor, nn
from torchvision.transforms.v2.functional import InterpolationMode, pil_to_tensor, resize

from pragcli.core.errors import UserError, first_line


class TimmEncoder(nn.Module):
    """A timm model that gives a spatial grid of features and one pooled vector for each photo."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, pretrained: bool = True, seed: int = 0) -> None:
        super().__init__()
        self.backbone: Any = _create(name, pretrained, seed)
        config = resolve_model_data_config(self.backbone)
        self.size = list(config["input_size"][1:])
        for buffer, values in (("mean", config["mean"]), ("std", config["std"])):
            self.register_buffer(buffer, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)
        self.backbone.to(memory_format=torch.channels_last)
        self.eval()

    def pixels(self, photo: Image.Image) -> Tensor:
        """Return the photo resized to [3, height, width], uncropped so that no detail is lost."""
        return resize(pil_to_tensor(photo), self.size, InterpolationMode.BICUBIC)

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """Return `grid` [photos, places, channels] and `pooled` [photos, channels]."""
        scaled = (pixels.contiguous(memory_format=torch.channels_last) - self.mean) / self.std
        if isinstance(self.backbone, timm.models.VGG):
            # The paper attends to conv5 before the last pooling, which halves 14x14.
            grid = self.backbone.features[:-1](scaled)
            features = self.backbone.features[-1](grid)
        else:
            grid = features = self.backbone.forward_features(scaled)
        pooled = self.backbone.forward_head(features, pre_logits=True)
        return {"grid": self._as_places(grid), "pooled": pooled}

    def _as_places(self, grid: Tensor) -> Tensor:
        """Return a feature map of any of timm's layouts as [photos, places, channels]."""
        if grid.ndim == 3:
            return grid[:, getattr(self.backbone, "num_prefix_tokens", 0) :]
        if getattr(self.backbone, "output_fmt", "NCHW") != "NHWC":
            grid = grid.permute(0, 2, 3, 1)
        return grid.flatten(1, 2)


def _create(name: str, pretrained: bool, seed: int) -> nn.Module:
    name = name.removeprefix("timm/")
    if ":" not in name and not timm.is_model(name):
        raise UserError(f"`encoder` {name} is not a timm model. Try resnet18.a1_in1k.")
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            return timm.create_model(name, pretrained=pretrained)
    except Exception as error:  # the hub's client and timm raise many unrelated types
        raise UserError(
            f"The weights of {name} can't be loaded ({first_line(error)}). Check the connection, "
            "or choose another model, such as `encoder` resnet18.a1_in1k."
        ) from None
