"""Items that belong to no run, offered to models just as a run's are."""

from collections.abc import Sequence

import numpy as np

from pragcli.core.errors import UserError
from pragcli.core.records import Context
from pragcli.items.contents import Content
from pragcli.items.kinds import PHOTOS
from pragcli.photos.opening import Photo
from pragcli.run.cache import Cache


class OutsideItems:
    """Holds each item's content by its id, and the cache for what models make of them."""

    kind = PHOTOS

    def __init__(self, cache: Cache, photos: dict[str, Photo]) -> None:
        self.cache = cache
        self._contents = {id_: Content(id_, None, *photo) for id_, photo in photos.items()}

    def content(self, context: Context) -> Content:
        return self._contents[context.item]

    def photo(self, context: Context) -> Photo:
        if (content := self.content(context)).path is None:
            shown = repr(content.value)[:60]
            raise UserError(f"{shown} is neither a photo's path nor a PIL image.")
        return Photo(content.path, content.box)

    def text(self, context: Context) -> str:
        return str(self.content(context).text)

    def read(self, kind: str, ids: Sequence[str]) -> np.ndarray:
        raise UserError("A model that was trained in a run reads only that run's items here.")
