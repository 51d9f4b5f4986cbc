"""Finds the photos that are copies of one another, also at another size or quality.

Thumbnails only propose a pair. It is a duplicate once the photos agree at the smaller one's full
size, so that look-alikes which differ in one word or digit stay apart.
"""

import math
from collections.abc import Callable, Mapping
from functools import reduce
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageFilter
from scipy.spatial import KDTree

from pragcli.core.progress import progress
from pragcli.photos.opening import BadPhoto, Photo, open_photo, pixel_fingerprint
from pragcli.run.cache import Cache

Summary = dict[str, np.ndarray]

_SIDE = 32
# The largest difference, out of 255, between two copies' thumbnails of each side.
_THUMBNAIL_TOLERANCES = {32: 32, 8: 12}
# The most thumbnails, and the most whole photos, that one photo is compared with.
_NEIGHBOURS, _CANDIDATES = 32, 3

_CELL = 8  # pixels, the side of the squares in which differences are measured
_COLOUR_REDUCTION = 4  # JPEG and WebP keep colour in less detail than brightness
_EDGE = 32  # the contrast within a cell from which compression leaves its noise there
# A copy's largest difference is within the rounding plus a multiple of its usual noise, and within
# a limit however noisy it is. benchmarks/duplicates.py measures what these give.
_ROUNDING, _LARGEST_DIFFERENCE = 3, 24
_NOISE_MULTIPLE, _SHRUNK_NOISE_MULTIPLE = 3.0, 1.5  # shrinking makes an edit fainter


def summary(photo: Image.Image) -> Summary:
    """Return a hash of a photo's pixels, its size and its thumbnail."""
    return {
        "pixels": np.frombuffer(bytes.fromhex(pixel_fingerprint(photo)), np.uint8),
        "size": np.array(photo.size),
        "thumbnail": np.asarray(photo.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)),
    }


def cached_summary(photo: Photo, cache: Cache) -> Summary:
    """Return a photo's summary. An unchanged file is not read again."""
    if not photo.path.is_file():
        return summary(photo.open())  # which says what is wrong
    stat = photo.path.stat()
    file = [str(photo.path.absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    return cache.arrays(["summary", file, photo.box], lambda: summary(photo.open()))


def originals(
    summaries: Mapping[str, Summary], confirm: Callable[[str, str], bool]
) -> dict[str, str]:
    """Return, for each photo, the first of the photos that are copies of it, which may be itself.

    A photo is compared with the largest of a set, so that neither slowly changing frames nor a
    copy too small to read can join two different photos. One that fits two sets joins neither.

    Args:
        summaries: Each photo's `summary`.
        confirm: Says whether the second photo is a copy of the first, by `is_copy`.
    """
    by_pixels = {each["pixels"].tobytes(): id_ for id_, each in summaries.items()}
    ids = sorted(by_pixels.values(), key=lambda id_: -summaries[id_]["size"].prod())
    tree = KDTree([_pooled(summaries[id_]["thumbnail"], 4).ravel() for id_ in ids])
    largest: dict[str, str] = {}
    for place, id_ in enumerate(progress(ids, "Finding duplicates", len(ids))):
        _, near = tree.query(
            tree.data[place],
            _NEIGHBOURS,
            p=np.inf,
            distance_upper_bound=_THUMBNAIL_TOLERANCES[8] + 1,
        )
        distances = {
            other: _distance(summaries[other], summaries[id_])
            for other in dict.fromkeys(largest[ids[n]] for n in near if n < place)
        }
        closest = sorted(distances, key=distances.__getitem__)[:_CANDIDATES]
        fitting = [other for other in closest if distances[other] < np.inf and confirm(other, id_)]
        largest[id_] = fitting[0] if len(fitting) == 1 else id_
    firsts: dict[str, str] = {}
    return {
        id_: firsts.setdefault(largest[by_pixels[each["pixels"].tobytes()]], id_)
        for id_, each in summaries.items()
    }


def is_copy(large: Image.Image, small: Image.Image) -> bool:
    """Return whether two RGB photos differ only as resizing and compression make them differ."""
    if large.size == small.size:
        photos, multiple = [small, large], _NOISE_MULTIPLE
    else:  # programs shrink more or less sharply, and anything between these is a copy
        filters = Image.Resampling.LANCZOS, Image.Resampling.BILINEAR, Image.Resampling.BOX
        photos = [small, *(large.resize(small.size, each) for each in filters)]
        multiple = _SHRUNK_NOISE_MULTIPLE
    if not _agree(multiple, *(photo.convert("L") for photo in photos)):
        return False
    _, blues, reds = zip(
        *(photo.reduce(_COLOUR_REDUCTION).convert("YCbCr").split() for photo in photos), strict=True
    )
    return _agree(multiple, *blues) and _agree(multiple, *reds)


def are_different_pictures(one: Path, other: Path) -> bool:
    """Return whether both files can be read, and neither is a copy of the other."""
    try:
        small, large = sorted(map(open_photo, (one, other)), key=lambda p: p.width * p.height)
    except BadPhoto:  # whoever needs the photo will say what is wrong
        return False
    return not is_copy(large, small)


def _agree(noise_multiple: float, copy: Image.Image, *expected: Image.Image) -> bool:
    """Return whether one channel of a copy lies among the expected ones, but for noise.

    Compression leaves a little noise at every edge, whereas an edit makes one place stand out.
    """
    seen, *bounds = (each.filter(ImageFilter.BoxBlur(1)) for each in (copy, *expected))
    above = ImageChops.subtract(seen, reduce(ImageChops.lighter, bounds))
    below = ImageChops.subtract(reduce(ImageChops.darker, bounds), seen)
    difference = ImageChops.lighter(above, below)
    if (peak := np.asarray(difference).max()) > _LARGEST_DIFFERENCE:
        return False
    contrast = _by_cell(np.maximum, copy) - _by_cell(np.minimum, copy)
    edges = contrast >= min(_EDGE, contrast.max() // 2)
    noise = np.quantile(_by_cell(np.maximum, difference)[edges], 0.75)
    return bool(peak <= _ROUNDING + noise_multiple * noise)


def _by_cell(extreme: np.ufunc, channel: Image.Image) -> np.ndarray:
    rows = extreme.reduceat(np.asarray(channel), range(0, channel.height, _CELL), axis=0)
    return extreme.reduceat(rows, range(0, channel.width, _CELL), axis=1)


def _distance(large: Summary, small: Summary) -> float:
    """Return how far two thumbnails differ, or infinity if their photos can't be copies."""
    (width, height), (small_width, small_height) = large["size"], small["size"]
    if abs(width * small_height - height * small_width) > width + height:  # beyond rounding
        return math.inf
    difference = large["thumbnail"].astype(np.float32) - small["thumbnail"]
    for side, most in _THUMBNAIL_TOLERANCES.items():
        if abs(_pooled(difference, side)).max() > most:
            return math.inf
    return float(np.linalg.norm(difference))


def _pooled(pixels: np.ndarray, side: int) -> np.ndarray:
    return pixels.reshape(side, _SIDE // side, side, _SIDE // side, 3).mean(axis=(1, 3))
