"""Stream photos through an encoder into the feature cache."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pragcli.core.devices import precision, reading_threads, retry_on_oom, to_device
from pragcli.core.progress import log
from pragcli.core.records import Item
from pragcli.core.sequences import batched, distinct
from pragcli.models.encoders.timm_encoder import TimmEncoder
from pragcli.photos.opening import BadPhoto, open_photo
from pragcli.run.features import write_chunk


@dataclass(frozen=True)
class Extractor:
    """An encoder with the options for running it over a folder of photos."""

    encoder: TimmEncoder
    photos: Path
    kinds: Sequence[str] = ("grid", "pooled")
    batch_size: int | None = None
    skip_bad: bool = False
    mixed_precision: bool = False

    def write(self, path: Path, items: Sequence[Item]) -> None:
        """Encode the items, and write their features as one chunk of the cache."""
        write_chunk(path, *self.encode(items))

    def encode(self, items: Sequence[Item]) -> tuple[list[str], dict[str, np.ndarray]]:
        """Return the ids of the readable items, and their features of each kind."""
        # Small batches stay in a CPU's cache; a GPU needs large ones to be busy.
        default_size = 8 if self.encoder.mean.is_cpu else 64
        encode = self._encode_regions if "region" in self.kinds else self._encode
        return retry_on_oom(partial(encode, items), self.batch_size, default_size)

    def _encode_regions(
        self, items: Sequence[Item], size: int
    ) -> tuple[list[str], dict[str, np.ndarray]]:
        """Return the ids of the readable regions, and their features.

        Those join the crop's, the whole photo's, and the box's relative corners and area.
        """
        pooling = replace(self, kinds=("pooled",))
        ids, crops = pooling._encode(items, size)
        if not (kept := [item for item in items if item.id in ids]):
            return ids, crops
        images, places = distinct([item.image for item in kept])
        _, wholes = pooling._encode([Item(id=i, split="", image=i) for i in images], size)
        frames = np.array([open_photo(self.photos / image).size for image in images])[places]
        boxes = np.array([i.box or (0, 0, *frame) for i, frame in zip(kept, frames, strict=True)])
        corner, sides = boxes[:, :2] / frames, boxes[:, 2:] / frames
        geometry = [corner, corner + sides, sides.prod(axis=1, keepdims=True)]
        region = np.concatenate([crops["pooled"], wholes["pooled"][places], *geometry], axis=1)
        return ids, crops | {"region": region}

    @torch.inference_mode()
    def _encode(self, items: Sequence[Item], size: int) -> tuple[list[str], dict[str, np.ndarray]]:
        """Return the ids of the readable photos, and their features."""
        ids: list[str] = []
        parts: dict[str, list[Tensor]] = {kind: [] for kind in self.kinds}
        device = self.encoder.mean.device
        for pixels in self._batches(items, size):
            ids += pixels
            with precision(device, self.mixed_precision):
                features = self.encoder(to_device(torch.stack(list(pixels.values())), device))
            for kind in self.kinds:
                parts[kind].append(features[kind])
        return ids, {k: torch.cat(rows).float().cpu().numpy() for k, rows in parts.items() if rows}

    def _batches(self, items: Sequence[Item], size: int) -> Iterator[dict[str, Tensor]]:
        """Yield the pixels of the readable photos by id, a batch at a time."""
        with ThreadPoolExecutor(reading_threads(self.encoder.mean.device)) as pool:
            decoded: Iterator[Tensor | None] = pool.map(self._pixels, items)
            if self.encoder.mean.is_cpu:  # the same cores decode and encode, best in turn
                decoded = iter(list(decoded))
            for batch in batched(items, size):
                pixels = {item.id: next(decoded) for item in batch}
                if readable := {id_: one for id_, one in pixels.items() if one is not None}:
                    yield readable

    def _pixels(self, item: Item) -> Tensor | None:
        try:
            return self.encoder.pixels(open_photo(self.photos / item.image, item.box))
        except BadPhoto as error:
            if not self.skip_bad:
                raise BadPhoto(
                    f"{error} Mend it, or pass `skip_bad` to go on without it."
                ) from None
            log.warning("Skipped: %s", error)
            return None
