"""Offers models the photos of a folder that the ids of a file of captions name."""

from collections.abc import Sequence
from pathlib import Path

from pragcli.core.errors import UserError, format_list
from pragcli.items.outside_items import OutsideItems
from pragcli.photos.listing import list_photos
from pragcli.photos.matching import CocoPhotoIndex
from pragcli.photos.opening import Photo
from pragcli.run.cache import Cache


class NamedPhotos(OutsideItems):
    """Finds each id's photo by its path, its name, or its number in COCO."""

    def __init__(self, folder: Path, ids: Sequence[str], cache: Cache) -> None:
        index = CocoPhotoIndex(list_photos(folder), ids)
        found = {id_: index.find(id_, f"`images` {folder}") for id_ in ids}
        if absent := [id_ for id_, name in found.items() if name is None]:
            raise UserError(f"`images` {folder} has no photo for these ids: {format_list(absent)}.")
        super().__init__(cache, {id_: Photo(folder / str(name)) for id_, name in found.items()})
