"""Streaming photos through an encoder into the feature cache."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pragcli.common.progress import log, progress
from pragcli.common.sequences import batched
from pragcli.encoders.timm_encoder import TimmEncoder
from pragcli.store.features import CHUNK_PHOTOS, chunk_path, write_chunk
from pragcli.store.photos import BadPhoto, open_photo
from pragcli.store.records import Item


@dataclass(frozen=True)
class Extractor:
    encoder: TimmEncoder
    photos: Path
    kinds: Sequence[str] = ("grid", "pooled")
    batch_size: int | None = None
    skip_bad: bool = False

    def fill(self, folder: Path, items: Sequence[Item]) -> None:
        """Write the chunks that `folder` lacks."""
        chunks = enumerate(batched(items, CHUNK_PHOTOS))
        missing = [
            (path, part) for n, part in chunks if not (path := chunk_path(folder, n)).exists()
        ]
        for path, part in progress(missing, "Encoding photos", len(missing)):
            write_chunk(path, *self.encode(part))

    @torch.inference_mode()
    def encode(self, items: Sequence[Item]) -> tuple[list[str], dict[str, np.ndarray]]:
        """The ids of the readable photos, and their features."""
        ids: list[str] = []
        parts: dict[str, list[Tensor]] = {kind: [] for kind in self.kinds}
        for pixels in self._batches(items):
            ids += pixels
            features = self.encoder(torch.stack(list(pixels.values())).to(self.encoder.mean.device))
            for kind in self.kinds:
                parts[kind].append(features[kind])
        return ids, {k: torch.cat(rows).float().cpu().numpy() for k, rows in parts.items() if rows}

    def _batches(self, items: Sequence[Item]) -> Iterator[dict[str, Tensor]]:
        # Small batches stay in a CPU's cache; a GPU needs large ones to be busy.
        size = self.batch_size or (8 if self.encoder.mean.is_cpu else 64)
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            decoded = pool.map(self._pixels, items)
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
                    f"{error} Mend it, or pass --skip-bad to go on without it."
                ) from None
            log.warning("Skipped: %s", error)
            return None
