"""Opens photos of any orientation and colour mode, and draws items as pictures."""

import hashlib
import io
import math
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, PngImagePlugin
from pillow_heif import register_heif_opener

from pragcli.core import limits
from pragcli.core.errors import UserError, first_line
from pragcli.core.records import Box, Context, Item

# The limit that counts is ours, which is higher and gives a clear message.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")  # about damaged EXIF
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # colour profiles can be large
register_heif_opener()

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class BadPhoto(UserError):
    """Reports a photo that is missing or can't be read."""


def open_photo(path: Path, box: Box | None = None) -> Image.Image:
    """Return the photo upright and in RGB, cropped to the part of `box` that lies inside it."""
    try:
        if Path(path).is_fifo():
            raise ValueError("it is a pipe")
        with Image.open(path) as stored:
            if stored.width * stored.height > limits.PHOTO_PIXELS:
                raise ValueError(f"it has more than {limits.PHOTO_PIXELS:,} pixels")
            stored.load()
            photo = _upright(as_rgb(stored), stored)
    except FileNotFoundError:
        raise BadPhoto(f"There is no photo {path}.") from None
    except MemoryError:
        raise
    except Exception as error:  # a damaged file can raise anything
        raise BadPhoto(f"{path} can't be read as a photo: {first_line(error)}.") from None
    if box is None:
        return photo
    x, y, width, height = box
    left, right = max(0, math.floor(x)), min(photo.width, math.ceil(x + width))
    top, bottom = max(0, math.floor(y)), min(photo.height, math.ceil(y + height))
    if right <= left or bottom <= top:
        raise BadPhoto(f"The box {box} has no area inside {path}.")
    return photo.crop((left, top, right, bottom))


def _upright(photo: Image.Image, stored: Image.Image) -> Image.Image:
    """Turn a photo by its tag alone. Pillow's own way also rewrites the EXIF, which can fail."""
    try:
        turn = _UPRIGHT.get(int(stored.getexif().get(ExifTags.Base.Orientation, 1)))
    except Exception:  # damaged metadata is no reason to lose the photo
        turn = None
    return photo if turn is None else photo.transpose(turn)


def box_fault(box: Sequence[float], size: Sequence[float], photo: object) -> str | None:
    """Return what is wrong with a box in a photo of that size, or None if it is usable."""
    (x, y, width, height), (right, bottom) = box, size
    if not (width > 0 and height > 0):
        return "has no area"
    return None if -width < x < right and -height < y < bottom else f"is outside {photo}"


def pixel_fingerprint(photo: Image.Image) -> str:
    return hashlib.sha256(repr(photo.size).encode() + photo.tobytes()).hexdigest()


def as_rgb(photo: Image.Image) -> Image.Image:
    if photo.mode[0] in "IF":  # Pillow's own conversion would clip it to white or black
        photo = Image.fromarray(_in_eight_bits(np.asarray(photo)))
    if photo.has_transparency_data:
        photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    return photo.convert("RGB")


def _in_eight_bits(values: np.ndarray) -> np.ndarray:
    """Scale grey values from the usual range that holds them, or else from their own."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if values.dtype.kind == "f" and low >= 0 and high <= 1:
        return (255 * values).round().astype(np.uint8)
    # Cameras and scanners store 10 or 12 bits in a 16-bit file.
    if low >= 0 and 16 <= high < 2**16:
        bits = next(bits for bits in (8, 10, 12, 16) if high < 2**bits)
        return (values.astype(np.uint16) >> (bits - 8)).astype(np.uint8)
    return (255 * (values.astype(float) - low) / ((high - low) or 1)).round().astype(np.uint8)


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
