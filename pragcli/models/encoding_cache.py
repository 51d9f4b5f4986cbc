"""A pretrained model's encodings of photos, kept on disk so that each is computed once."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from pragcli.core.files import fingerprint, write_bytes
from pragcli.photos.opening import BadPhoto, Photo, photo_fingerprint
from pragcli.run.user_cache import mark_used


@dataclass(frozen=True)
class EncodingCache:
    """Keeps one model's encodings by the photo's content, so that none is ever stale."""

    folder: Path
    device: torch.device
    dtype: torch.dtype = torch.float32  # in which the model computes
    is_bounded: bool = False  # the folder is the user's cache, and not a run's

    def key(self, photo: Photo, role: str | None = None) -> str:
        """Return a hash of all that decides the encoding. A `role` names the model's use."""
        if not photo.path.is_file():
            raise BadPhoto(f"There is no photo {photo.path}. If the photos have moved, prep again.")
        key = [photo_fingerprint(photo.path), photo.box]
        key += ["mixed precision"] * torch.is_autocast_enabled(self.device.type)
        key += [str(self.dtype)] * (self.dtype != torch.float32)
        return fingerprint(key + [role] * (role is not None))

    def stored(
        self, photo: Photo, compute: Callable[[], dict[str, Tensor]], role: str | None = None
    ) -> dict[str, Tensor]:
        """Return a photo's named tensors, which are computed only if they are not on disk."""
        path = self.folder / f"{self.key(photo, role)}.safetensors"
        with suppress(FileNotFoundError, SafetensorError):
            tensors = {name: tensor.to(self.device) for name, tensor in load_file(path).items()}
            if self.is_bounded:
                mark_used(path)
            return tensors
        tensors = {name: tensor.contiguous() for name, tensor in compute().items()}
        write_bytes(path, save(tensors))
        return tensors

    def encoded(
        self, photo: Photo, encode: Callable[[Image.Image], Tensor], role: str | None = None
    ) -> Tensor:
        """Return a photo's encoding, where that is a single tensor."""
        return self.stored(photo, lambda: {"encoded": encode(photo.open())}, role)["encoded"]
