"""Photos, texts or other objects that a program passes in, offered to models as a run's are."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.core.records import Context, Trial
from pragcli.items.contents import Content
from pragcli.items.kinds import PHOTOS, TEXTS
from pragcli.photos.opening import Photo, pixel_fingerprint
from pragcli.photos.rgb import as_rgb


class GivenItems:
    """Gives each different object an id. PIL images are saved in `scratch`."""

    def __init__(self, scratch: Path) -> None:
        self.cache_folder = scratch
        self._contents: dict[str, Content] = {}

    @property
    def kind(self) -> Any:
        return TEXTS if all(c.text is not None for c in self._contents.values()) else PHOTOS

    def context(self, value: Any) -> Context:
        """Take in an object. A string is a photo's path if it ends as one does, or else a text."""
        if isinstance(value, Image.Image):
            image = as_rgb(ImageOps.exif_transpose(value))
            path = self.cache_folder / f"{pixel_fingerprint(image)[:16]}.png"
            if not path.exists():
                image.save(path, compress_level=1)
            content = Content(path.stem, path=path, value=value)
        elif isinstance(value, Path) or _names_a_photo(value):
            content = Content(str(value), path=Path(value), value=value)
        elif isinstance(value, str):
            content = Content(value, text=value, value=value)
        else:
            known = (c for c in self._contents.values() if c.value is value)
            content = next(known, Content(f"#{len(self._contents)}", value=value))
        return Context(self._contents.setdefault(content.id, content).id)

    def trial(self, given: Any) -> Trial:
        """Take in `[target, *distractors]` or `(target, [distractors])`."""
        if not isinstance(given, list | tuple) or not given:
            raise UserError("Each trial must be a list: the target, and then its distractors.")
        if len(given) == 2 and isinstance(given[1], list) and not isinstance(given[0], list):
            given = [given[0], *given[1]]
        if len(given) - 1 > limits.DISTRACTORS:
            raise UserError(f"A trial takes up to {limits.DISTRACTORS} distractors.")
        target, *distractors = map(self.context, given)
        id_ = repr([target.item, *(each.item for each in distractors)])
        return Trial(id=id_, target=target, distractors=tuple(distractors))

    def content(self, context: Context) -> Content:
        return self._contents[context.item]

    def photo(self, context: Context) -> Photo:
        if (path := self.content(context).path) is None:
            shown = repr(self.content(context).value)[:60]
            raise UserError(f"{shown} is neither a photo's path nor a PIL image.")
        return Photo(path)

    def text(self, context: Context) -> str:
        return str(self.content(context).text)

    def read(self, kind: str, ids: Sequence[str]) -> np.ndarray:
        raise UserError("A model trained in a run needs that run: use `describe` or `decode`.")


def _names_a_photo(value: Any) -> bool:
    return isinstance(value, str) and Path(value).suffix.lower() in Image.registered_extensions()
