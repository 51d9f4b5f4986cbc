"""Turns a picture of any mode, depth and colour profile into the sRGB that models expect."""

import io
from functools import lru_cache

import numpy as np
from PIL import ExifTags, Image, ImageCms

_WHITE_IS_ZERO = 0  # a value of TIFF's PhotometricInterpretation
_ROUNDING = 2  # out of 255: the most by which the many sRGB profiles differ
WHITE, _BLACK, _GREY = 255, 0, 128
_FAINT = 20  # out of 255: a colour this near to the background can't be seen on it
_MOST_HIDDEN = 0.25  # the share of a drawing's outline that its background may hide


def as_rgb(photo: Image.Image) -> Image.Image:
    """Return the picture as a viewer shows it, on a background against which it can be seen."""
    shown = in_eight_bits(photo)
    if _is_negative(photo):
        shown = Image.fromarray(255 - np.asarray(shown))
    alpha = shown.convert("RGBA").getchannel("A") if shown.has_transparency_data else None
    if transform := _to_srgb(photo):
        shown = transform.apply(shown.convert(_profiled_mode(photo)))
    if alpha is not None:
        shown = shown.convert("RGBA")
        shown.putalpha(alpha)
        shown = flattened(shown, _background(shown))
    shown = shown.convert("RGB")
    shown.info.pop("icc_profile", None)  # or a saved copy would be converted twice
    return shown


def is_corrected(photo: Image.Image) -> bool:
    """Return whether `as_rgb` differs from the stored values on white.

    Only a picture that has transparency must be decoded for this.
    """
    if _is_negative(photo) or _to_srgb(photo):
        return True
    return photo.has_transparency_data and _background(photo.convert("RGBA")) != WHITE


def _is_deep(photo: Image.Image) -> bool:
    return photo.mode[0] in "IF"


def _is_negative(photo: Image.Image) -> bool:
    """Return whether 0 means white and Pillow leaves it so, as it does above eight bits."""
    meaning = getattr(photo, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation)
    return _is_deep(photo) and meaning == _WHITE_IS_ZERO


def in_eight_bits(photo: Image.Image) -> Image.Image:
    """Scale deep grey values, which Pillow's own conversion would clip to white or black."""
    return Image.fromarray(_scaled(np.asarray(photo))) if _is_deep(photo) else photo


def _scaled(values: np.ndarray) -> np.ndarray:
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


def _profiled_mode(photo: Image.Image) -> str:
    """Return the mode of the values that the picture's colour profile describes."""
    if photo.mode == "CMYK":
        return "CMYK"
    return "L" if Image.getmodebase(photo.mode) == "L" else "RGB"


def _to_srgb(photo: Image.Image) -> ImageCms.ImageCmsTransform | None:
    """Return the conversion that the picture's colour profile asks for, if it asks for any."""
    profile = photo.info.get("icc_profile")
    return _transform(profile, _profiled_mode(photo)) if isinstance(profile, bytes) else None


@lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    srgb = ImageCms.createProfile("sRGB")
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, "RGB")
    except ImageCms.PyCMSError:  # viewers too ignore a damaged profile, or one for another mode
        return None
    # Many photos carry a profile of sRGB itself. Their pixels stay exactly as they are.
    levels = np.arange(0, 256, 15, dtype=np.uint8)
    cube = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(1, -1, 3)
    sample = Image.fromarray(cube).convert(mode)
    change = np.asarray(transform.apply(sample), int) - np.asarray(sample.convert("RGB"))
    return transform if np.abs(change).max() > _ROUNDING else None


def flattened(picture: Image.Image, shade: int) -> Image.Image:
    background = Image.new("RGBA", picture.size, (shade, shade, shade, 255))
    return Image.alpha_composite(background, picture.convert("RGBA")).convert("RGB")


def _background(picture: Image.Image) -> int:
    """Return white, unless it hides the outline of an RGBA picture; then black, or else grey."""
    pixels = np.asarray(picture)
    drawn = pixels[..., 3] > pixels[..., 3].max() // 2
    padded = np.pad(drawn, 1, mode="edge")
    inside = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    outline = pixels[drawn & ~inside][:, :3].astype(np.int16)
    for shade in (WHITE, _BLACK):
        hidden = (np.abs(outline - shade) <= _FAINT).all(axis=1)
        if hidden.sum() <= _MOST_HIDDEN * len(outline):
            return shade
    return _GREY
