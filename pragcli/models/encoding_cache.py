"""A pretrained model's encodings of photos, kept on disk so that each is computed once."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from pragcli.data.photos import BadPhoto, Photo
from pragcli.store.files import file_fingerprint, fingerprint, write_bytes


@dataclass(frozen=True)
class EncodingCache:
    """Keyed by the photo's content, in a folder for one model, so it is never stale."""

    folder: Path
    device: torch.device
    dtype: torch.dtype = torch.float32  # in which the model computes

    def encoded(self, photo: Photo, encode: Callable[[Image.Image], torch.Tensor]) -> torch.Tensor:
        if not photo.path.is_file():
            raise BadPhoto(f"There is no photo {photo.path}. If the photos have moved, prep again.")
        key = [file_fingerprint(photo.path), photo.box]
        key += ["mixed precision"] * torch.is_autocast_enabled(self.device.type)
        path = self.folder / f"{fingerprint(key)}.safetensors"
        with suppress(FileNotFoundError, SafetensorError):
            return load_file(path)["encoded"].to(self.device)
        encoded = encode(photo.open())
        write_bytes(path, save({"encoded": encoded.contiguous()}))
        return encoded
