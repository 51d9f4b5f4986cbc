"""Opens photos of any orientation and colour mode, and draws items as pictures."""

import hashlib
import io
import math
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from pragcli.core import limits
from pragcli.core.errors import UserError, first_line
from pragcli.core.records import Box, Context, Item

# The limit that counts is ours, which is higher and gives a clear message.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class BadPhoto(UserError):
    """Reports a photo that is missing or can't be read."""


def open_photo(path: Path, box: Box | None = None) -> Image.Image:
    """Return the photo upright and in RGB, cropped to the part of `box` that lies inside it."""
    try:
        with Image.open(path) as stored:
            if stored.width * stored.height > limits.PHOTO_PIXELS:
                raise ValueError(f"it has more than {limits.PHOTO_PIXELS:,} pixels")
            ImageOps.exif_transpose(stored, in_place=True)
            photo = as_rgb(stored)
    except FileNotFoundError:
        raise BadPhoto(f"There is no photo {path}.") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise BadPhoto(f"{path} can't be read as a photo: {first_line(error)}.") from None
    if box is None:
        return photo
    x, y, width, height = box
    left, right = max(0, math.floor(x)), min(photo.width, math.ceil(x + width))
    top, bottom = max(0, math.floor(y)), min(photo.height, math.ceil(y + height))
    if right <= left or bottom <= top:
        raise BadPhoto(f"The box {box} has no area inside {path}.")
    return photo.crop((left, top, right, bottom))


def box_fault(box: Sequence[float], size: Sequence[float], photo: object) -> str | None:
    """Return what is wrong with a box in a photo of that size, or None if it is usable."""
    (x, y, width, height), (right, bottom) = box, size
    if not (width > 0 and height > 0):
        return "has no area"
    return None if -width < x < right and -height < y < bottom else f"is outside {photo}"


def pixel_fingerprint(photo: Image.Image) -> str:
    return hashlib.sha256(repr(photo.size).encode() + photo.tobytes()).hexdigest()


def as_rgb(photo: Image.Image) -> Image.Image:
    if photo.mode.startswith("I;16"):  # Pillow's own conversion would clip it to white
        photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    if photo.has_transparency_data:
        photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    return photo.convert("RGB")


def as_jpeg(picture: Image.Image, side: int, quality: int = 90) -> bytes:
    """Return a picture of at most that side as a new JPEG file, with no name or metadata."""
    if max(picture.size) > side:
        picture = ImageOps.contain(picture, (side, side), Image.Resampling.LANCZOS)
    picture.info.clear()
    picture.save(content := io.BytesIO(), "JPEG", quality=quality)
    return content.getvalue()


class Photo(NamedTuple):
    """Refers to a photo file, or to a box within one."""

    path: Path
    box: Box | None = None

    def open(self) -> Image.Image:
        return open_photo(self.path, self.box)


FindPhoto = Callable[[Context], Photo]
DrawItem = Callable[[Item, FindPhoto, int], Image.Image]  # the number is the largest side shown


def draw_photo(item: Item, find: FindPhoto, side: int) -> Image.Image:
    """Return the item's photo at full size, cropped to its box if it has one."""
    return find(item.context).open()


def draw_color(item: Item, find: FindPhoto, side: int) -> Image.Image:
    """Return a square filled with the item's colour."""
    return Image.new("RGB", (side, side), item.css_color)
