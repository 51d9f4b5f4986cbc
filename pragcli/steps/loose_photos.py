"""Photos that belong to no run, offered to models just as a run's are."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from pragcli.common.devices import resolve_device
from pragcli.common.errors import UserError, some
from pragcli.common.progress import log, progress
from pragcli.common.sequences import batched, grouped
from pragcli.datasets.folder import list_photos
from pragcli.steps.presets import ENCODERS
from pragcli.store.features import CHUNK_PHOTOS, SUFFIX, FeatureCache
from pragcli.store.photos import BadPhoto, Photo, open_photo, pixel_fingerprint
from pragcli.store.records import Context, Item
from pragcli.store.run import Facts


class LoosePhotos:
    """An item's id is its path. What is computed goes into `scratch`, not into memory."""

    def __init__(self, paths: Sequence[Path], scratch: Path, device: str) -> None:
        self.memos, self._device = scratch, device
        self.encoding: Facts = {"encoder": ENCODERS["small"], "pretrained": True, "seed": None}
        self.kinds = ["pooled"]
        self.is_folder = len(paths) == 1 and paths[0].is_dir()
        if self.is_folder:
            paths = [paths[0] / name for name in list_photos(paths[0])]
        elif folders := [path for path in paths if path.is_dir()]:
            raise UserError(f"{folders[0]} is a folder. Give one folder alone, or only photos.")
        self.content: dict[str, str] = {}
        for path in progress(paths, "Reading photos", len(paths)):
            try:
                self.content[str(path)] = pixel_fingerprint(open_photo(path))
            except BadPhoto as error:
                if not self.is_folder:
                    raise
                log.warning("Skipped: %s", error)
        self.ids = list(self.content) if self.is_folder else list(map(str, paths))
        if not self.ids:
            raise UserError("None of the photos can be read.")
        for same in grouped(self.ids, self.content.__getitem__).values():
            if len(same) > 1:
                log.warning("No caption can tell these apart; they are identical: %s.", some(same))

    def photo(self, context: Context) -> Photo:
        return Photo(Path(context.item))

    def read(self, kind: str, ids: Sequence[str]) -> np.ndarray:
        return self._features.read(kind, ids)

    @cached_property
    def _features(self) -> FeatureCache:
        from pragcli.encoders.extraction import Extractor  # a pair of photos needs no timm
        from pragcli.encoders.timm_encoder import TimmEncoder

        name, pretrained, seed = (self.encoding[key] for key in ("encoder", "pretrained", "seed"))
        encoder = TimmEncoder(name, pretrained, seed or 0).to(resolve_device(self._device))
        items = [Item(id=path, split="test", image=path) for path in self.content]
        extractor, chunks = Extractor(encoder, Path(), self.kinds), batched(items, CHUNK_PHOTOS)
        for number, chunk in enumerate(progress(chunks, "Encoding photos", len(chunks))):
            extractor.write(self.memos / f"{number}{SUFFIX}", chunk)
        return FeatureCache(self.memos)
