"""Finds the captions that were written for another picture than the one that is there now."""

from collections.abc import Collection
from contextlib import suppress

from pragcli.collection.matching import FoundPhotos
from pragcli.collection.migration import renew_fingerprints
from pragcli.collection.table import BORROWED, CHANGED, WARNING, CaptionTable
from pragcli.core.progress import progress
from pragcli.photos.duplicates import cached_summary
from pragcli.photos.opening import BadPhoto, Photo
from pragcli.run.user_cache import user_cache
from pragcli.tables.editing import EditableTable


def stale_captions(table: CaptionTable, stored: EditableTable, found: FoundPhotos) -> set[str]:
    """Return the rows whose photo has changed, whether or not `describe` has marked them yet."""
    seen = found.history.seen()
    photos = {name: Photo(path) for name, path in found.photos.items() if name in seen}
    pixels = _fingerprints(photos.values())
    renew_fingerprints(table, seen.values(), pixels)

    def is_marked(name: str, row: int) -> bool:
        is_rewritten = name in seen and seen[name].warned_of != stored.text(row, "caption")
        return stored.text(row, WARNING) in (CHANGED, BORROWED) and not is_rewritten

    changed = {name for name, photo in photos.items() if pixels.get(photo) != seen[name].pixels}
    return changed | {name for name, row in found.deciding.items() if is_marked(name, row)}


def _fingerprints(photos: Collection[Photo]) -> dict[Photo, str]:
    """Return the hash of each readable photo's pixels, which `describe` has usually cached."""
    pixels = {}
    cache = user_cache()
    for photo in progress(photos, "Reading photos", len(photos)):
        with suppress(BadPhoto):
            pixels[photo] = cached_summary(photo, cache)["pixels"].tobytes().hex()
    return pixels
