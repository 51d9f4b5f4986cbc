"""Finds the captions that were written for another picture than the one that is there now."""

from contextlib import suppress

from pragcli.collection.matching import FoundRows
from pragcli.collection.released_fingerprints import renew_fingerprints
from pragcli.collection.table import BORROWED, CHANGED, WARNING, CaptionTable, History
from pragcli.core.progress import progress
from pragcli.photos.duplicates import cached_summary
from pragcli.photos.opening import BadPhoto, Photo
from pragcli.run.user_cache import scratch_folder, user_cache
from pragcli.tables.editing import EditableTable


def stale_captions(
    table: CaptionTable, stored: EditableTable, rows: FoundRows, history: History
) -> set[str]:
    """Return the rows whose photo has changed, whether or not `describe` has marked them yet."""
    seen = history.seen()
    photos = {name: Photo(path) for name, path in rows.photos.items() if name in seen}
    pixels = _fingerprints(photos)
    by_path = {str(photos[name].path): each for name, each in pixels.items()}
    renew_fingerprints(table, seen.values(), by_path, lambda at: Photo(table.absolute(at.item)))

    def is_marked(name: str, row: int) -> bool:
        is_rewritten = name in seen and seen[name].warned_of != stored.text(row, "caption")
        return stored.text(row, WARNING) in (CHANGED, BORROWED) and not is_rewritten

    changed = {name for name in photos if pixels.get(name) != seen[name].pixels}
    return changed | {name for name, row in rows.deciding.items() if is_marked(name, row)}


def _fingerprints(photos: dict[str, Photo]) -> dict[str, str]:
    """Return the hash of each readable photo's pixels, which `describe` has usually cached."""
    pixels = {}
    with scratch_folder() as scratch:
        cache = user_cache(fallback=scratch)
        for name, photo in progress(photos.items(), "Reading photos", len(photos)):
            with suppress(BadPhoto):
                pixels[name] = cached_summary(photo, cache)["pixels"].tobytes().hex()
    return pixels
