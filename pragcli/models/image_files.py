"""Photos that belong to no run, offered to models just as a run's are."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from pragcli.core.devices import resolve_device
from pragcli.core.errors import UserError, format_list
from pragcli.core.progress import log, progress
from pragcli.core.records import Context, Item
from pragcli.core.sequences import batched, grouped
from pragcli.data.contents import Content
from pragcli.data.kinds import PHOTOS
from pragcli.data.photos import BadPhoto, Photo, box_fault, open_photo, pixel_fingerprint
from pragcli.data.readers.folder import list_photos
from pragcli.data.workspace import Workspace
from pragcli.models.loading import ModelHandle
from pragcli.models.presets import ENCODERS
from pragcli.store.features import CHUNK_PHOTOS, SUFFIX, FeatureCache
from pragcli.store.run import Facts
from pragcli.store.user_cache import user_cache


class ImageFiles:
    """Holds photos whose ids are their paths and boxes.

    Their features are in numbered chunks, which go into `scratch`. What is keyed by a photo's
    content goes into the user's cache folder, and serves later commands.
    """

    kind = PHOTOS

    def __init__(
        self, paths: Sequence[Path], boxes: Sequence[Sequence[float]], scratch: Path, device: str
    ) -> None:
        self._scratch, self._device = scratch, device
        self.encoding: Facts = {"encoder": ENCODERS["small"], "pretrained": True, "seed": None}
        self.kinds = ["pooled"]
        self.is_folder = len(paths) == 1 and paths[0].is_dir()
        if self.is_folder:
            paths = [paths[0] / name for name in list_photos(paths[0])]
        elif folders := [path for path in paths if path.is_dir()]:
            raise UserError(f"{folders[0]} is a folder. Give one folder alone, or only photos.")
        if boxes and (len(paths) > 1 or self.is_folder):
            raise UserError("--box takes one photo, in which all the boxes lie.")
        photos = [_boxed(paths[0], box) for box in boxes] or list(map(Photo, paths))
        self._photos = {_name(photo): photo for photo in photos}
        self.fingerprints: dict[str, str] = {}
        for id_, photo in progress(self._photos.items(), "Reading photos", len(self._photos)):
            try:
                self.fingerprints[id_] = pixel_fingerprint(photo.open())
            except BadPhoto as error:
                if not self.is_folder:
                    raise
                log.warning("Skipped: %s", error)
        self.ids = list(self.fingerprints) if self.is_folder else list(map(_name, photos))
        if not self.ids:
            raise UserError("None of the photos can be read.")
        for same in grouped(self.ids, self.fingerprints.__getitem__).values():
            if len(same) > 1:
                log.warning(
                    "No caption can tell these apart; they are identical: %s.", format_list(same)
                )

    @cached_property
    def cache_folder(self) -> Path:
        return user_cache(fallback=self._scratch / "cache")

    def photo(self, context: Context) -> Photo:
        return self._photos[context.item]

    def text(self, context: Context) -> str:
        raise UserError(f"{context.item} is a photo, not a text.")

    def content(self, context: Context) -> Content:
        return Content(context.item, None, *self.photo(context))

    def adapt_to(self, model: ModelHandle, workspace: Workspace) -> None:
        """Take the encoder of the run in which a model was trained, if it was trained in one."""
        if model.knows_classes and not model.is_plugin:
            raise UserError(f"{model.name} needs each photo's class. Train one with --no-class.")
        if model.artifacts:
            if workspace.kind.content != "image":
                raise UserError(
                    f"{model.name} was trained on {workspace.kind.name}, not on photos."
                )
            self.encoding, self.kinds = (
                workspace.encoding.options,
                list(workspace.encoding.facts["shapes"]),
            )

    def read(self, kind: str, ids: Sequence[str]) -> np.ndarray:
        return self._features.read(kind, ids)

    @cached_property
    def _features(self) -> FeatureCache:
        from pragcli.models.encoders.extraction import Extractor  # a pair of photos needs no timm
        from pragcli.models.encoders.timm_encoder import TimmEncoder

        name, pretrained, seed = (self.encoding[key] for key in ("encoder", "pretrained", "seed"))
        encoder = TimmEncoder(name, pretrained, seed or 0).to(resolve_device(self._device))
        items = [
            Item(id=id_, split="test", image=str(photo.path), box=photo.box)
            for id_, photo in self._photos.items()
            if id_ in self.fingerprints
        ]
        extractor, chunks = Extractor(encoder, Path(), self.kinds), batched(items, CHUNK_PHOTOS)
        for number, chunk in enumerate(progress(chunks, "Encoding photos", len(chunks))):
            extractor.write(self._scratch / f"{number}{SUFFIX}", chunk)
        return FeatureCache(self._scratch)


def _boxed(path: Path, box: Sequence[float]) -> Photo:
    typed = ",".join(f"{number:g}" for number in box)
    if len(box) != 4 or not all(map(math.isfinite, box)):
        raise UserError(f"--box takes four numbers, X,Y,W,H in pixels, not {typed}.")
    (x, y, width, height), (right, bottom) = box, open_photo(path).size
    if fault := box_fault(box, (right, bottom), path):
        raise UserError(f"--box {typed} {fault}. It is X,Y,W,H in a photo of {right}x{bottom}.")
    if min(x, y) < -1 or x + width > right + 1 or y + height > bottom + 1:
        log.warning("--box %s passes the edge of the %dx%d photo and is cut.", typed, right, bottom)
    return Photo(path, (float(x), float(y), float(width), float(height)))


def _name(photo: Photo) -> str:
    box = ",".join(f"{number:g}" for number in photo.box or ())
    return f"{photo.path} [{box}]" if box else str(photo.path)
