"""Offers models the photos of a folder that the ids of a file of captions name."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pragcli.core.errors import UserError, format_list
from pragcli.core.records import Context
from pragcli.items.contents import Content
from pragcli.items.kinds import PHOTOS
from pragcli.photos.listing import list_photos
from pragcli.photos.matching import CocoPhotoIndex
from pragcli.photos.opening import Photo


class NamedPhotos:
    """Finds each id's photo by its path, its name, or its number in COCO."""

    kind = PHOTOS

    def __init__(self, folder: Path, ids: Sequence[str], cache_folder: Path) -> None:
        index = CocoPhotoIndex(list_photos(folder), ids)
        found = {id_: index.find(id_, f"`images` {folder}") for id_ in ids}
        if absent := [id_ for id_, name in found.items() if name is None]:
            raise UserError(f"`images` {folder} has no photo for these ids: {format_list(absent)}.")
        self._photos = {id_: Photo(folder / str(name)) for id_, name in found.items()}
        self.cache_folder = cache_folder

    def photo(self, context: Context) -> Photo:
        return self._photos[context.item]

    def text(self, context: Context) -> str:
        raise UserError(f"{context.item} is a photo, not a text.")

    def content(self, context: Context) -> Content:
        return Content(context.item, None, *self.photo(context))

    def read(self, kind: str, ids: Sequence[str]) -> np.ndarray:
        raise UserError("A model that was trained in a run can't read the photos of `images`.")
