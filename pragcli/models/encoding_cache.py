"""A pretrained model's encodings of photos, cached so that each is computed once."""

from collections.abc import Callable
from pathlib import Path

import torch
from PIL import Image
from safetensors.torch import load, save
from torch import Tensor

from pragcli.core.files import fingerprint
from pragcli.photos.opening import BadPhoto, Photo, photo_fingerprint
from pragcli.run.cache import Cache


class EncodingCache:
    """Keeps the encodings that the model of an `identity` computes in `dtype`."""

    def __init__(
        self,
        cache: Cache,
        device: torch.device,
        dtype: torch.dtype = torch.float32,
        identity: str = "",
    ) -> None:
        self._cache, self.device, self.dtype, self._identity = cache, device, dtype, identity

    @property
    def folder(self) -> Path:
        return self._cache.folder

    def key(self, photo: Photo, role: str | None = None) -> str:
        """Return a hash of all that decides the encoding. A `role` names the model's use."""
        is_mixed = torch.is_autocast_enabled(self.device.type)
        return fingerprint([self._identity, str(self.dtype), is_mixed, role, photo_key(photo)])

    def stored(
        self, photo: Photo, compute: Callable[[], dict[str, Tensor]], role: str | None = None
    ) -> dict[str, Tensor]:
        """Return a photo's named tensors, which are computed only if they are not cached."""
        tensors = self._cache.value(
            self.key(photo, role),
            lambda: {name: tensor.contiguous() for name, tensor in compute().items()},
            save,
            load,
        )
        return {name: tensor.to(self.device) for name, tensor in tensors.items()}

    def encoded(
        self, photo: Photo, encode: Callable[[Image.Image], Tensor], role: str | None = None
    ) -> Tensor:
        """Return a photo's encoding, where that is a single tensor."""
        return self.stored(photo, lambda: {"encoded": encode(photo.open())}, role)["encoded"]


def photo_key(photo: Photo) -> str:
    """Return a hash of a photo's content, so that nothing which is cached under it is stale."""
    if not photo.path.is_file():
        raise BadPhoto(f"There is no photo {photo.path}. If the photos have moved, prep again.")
    return fingerprint([photo_fingerprint(photo.path), photo.box])
