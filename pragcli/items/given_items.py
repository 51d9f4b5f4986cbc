"""Photos, texts or other objects that a program passes in, offered to models as a run's are."""

from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.core.records import Context, Trial
from pragcli.items.contents import Content
from pragcli.items.kinds import PHOTOS, TEXTS
from pragcli.items.outside_items import OutsideItems
from pragcli.photos.opening import pixel_fingerprint
from pragcli.photos.rgb import as_rgb
from pragcli.run.cache import Cache


class GivenItems(OutsideItems):
    """Gives each different object an id. PIL images are saved in `scratch`, and nothing is kept."""

    def __init__(self, scratch: Path) -> None:
        super().__init__(Cache(), {})
        self._scratch, self.kind = scratch, TEXTS

    def context(self, value: Any) -> Context:
        """Take in an object. A string is a photo's path if it ends as one does, or else a text."""
        if isinstance(value, Image.Image):
            image = as_rgb(ImageOps.exif_transpose(value))
            path = self._scratch / f"{pixel_fingerprint(image)[:16]}.png"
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
        if content.text is None:
            self.kind = PHOTOS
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


def _names_a_photo(value: Any) -> bool:
    return isinstance(value, str) and Path(value).suffix.lower() in Image.registered_extensions()
