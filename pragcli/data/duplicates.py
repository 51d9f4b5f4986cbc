"""Finds the photos that are copies of one another, also at another size or quality."""

from collections.abc import Mapping

import numpy as np
from PIL import Image
from scipy.spatial import KDTree

_SIDE = 32
# The largest difference, out of 255, between two copies' thumbnails of each side. The fine one
# tells a small logo, and the coarse one a slightly different colour.
_TOLERANCES = {32: 32, 8: 12}
_CANDIDATES = 8


def thumbnail(photo: Image.Image) -> np.ndarray:
    """Return the few pixels by which copies are recognised."""
    return np.asarray(photo.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))


def originals(thumbnails: Mapping[str, np.ndarray]) -> dict[str, str]:
    """Return, for each photo, the first one that it is a copy of, or else itself.

    A photo is compared with that first one, so that slowly changing frames don't form one chain.
    """
    ids, pixels = list(thumbnails), list(thumbnails.values())
    firsts: dict[bytes, int] = {}
    original = [firsts.setdefault(each.tobytes(), place) for place, each in enumerate(pixels)]
    different = list(firsts.values())
    coarse = np.stack([_pooled(pixels[place], 4).ravel() for place in different])
    _, near = KDTree(coarse).query(
        coarse, _CANDIDATES, p=np.inf, distance_upper_bound=_TOLERANCES[8] + 1
    )
    for place, row in zip(different, near, strict=True):
        earlier = (original[different[n]] for n in row if n < len(different))
        alike = (n for n in earlier if n < place and _is_copy(pixels[place], pixels[n]))
        original[place] = next(alike, place)
    return {id_: ids[original[first]] for id_, first in zip(ids, original, strict=True)}


def _pooled(pixels: np.ndarray, side: int) -> np.ndarray:
    return pixels.reshape(side, _SIDE // side, side, _SIDE // side, 3).mean(axis=(1, 3))


def _is_copy(one: np.ndarray, other: np.ndarray) -> bool:
    difference = one.astype(np.int16) - other
    return all(abs(_pooled(difference, side)).max() <= most for side, most in _TOLERANCES.items())
