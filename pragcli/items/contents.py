"""Defines a context with its content, as a user's own speaker or listener is given it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image

from pragcli.core.errors import UserError
from pragcli.core.records import Box
from pragcli.photos.opening import open_photo


@dataclass(frozen=True)
class Content:
    """One photo, region, text, colour or entity. The fields that don't apply to it are empty.

    Two contents are equal if they have the same id and label, so they can key a cache.

    Attributes:
        id: The item's id in the run, or the photo's path.
        label: The class that the item is said to show, on trials between classes.
        path: The photo's file.
        box: A region's x, y, width and height, in pixels.
        text: A source text.
        color: Hue in degrees, and saturation and lightness in per cent.
        attributes: An entity's attributes, each as `name:value`.
        value: The object that was passed to `generate`.

    Example:
        >>> brightness = numpy.asarray(content.image()).mean()
    """

    id: str
    label: str | None = None
    path: Path | None = field(default=None, compare=False)
    box: Box | None = field(default=None, compare=False)
    text: str | None = field(default=None, compare=False)
    color: tuple[float, float, float] | None = field(default=None, compare=False)
    attributes: tuple[str, ...] = field(default=(), compare=False)
    value: Any = field(default=None, compare=False)

    def image(self) -> Image.Image:
        """Return the photo upright and in RGB, cut to its box if it has one."""
        if self.path is None:
            raise UserError(f"The item {self.id} is not a photo.")
        return open_photo(self.path, self.box)
