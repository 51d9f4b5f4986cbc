"""Lets a table of version 0.1 know its photos, though their colours are now corrected."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from pragcli.collection.table import CaptionTable, Entry
from pragcli.core.files import file_fingerprint
from pragcli.core.records import Context
from pragcli.core.sequences import grouped
from pragcli.photos.opening import Photo, open_photo, photo_fingerprint, pixel_fingerprint
from pragcli.photos.rgb import as_uncorrected_rgb


def renew_fingerprints(
    table: CaptionTable,
    entries: Iterable[Entry],
    pixels: Mapping[str, str],
    find: Callable[[Context], Photo],
) -> None:
    """Give today's fingerprint to each entry that holds its photo's uncorrected one."""
    current, recorded = set(pixels.values()), grouped(entries, lambda entry: entry.pixels)
    if recorded.keys() <= current:
        return
    unknown = {id_: find(Context(id_)) for id_ in pixels if pixels[id_] not in recorded}
    uncorrected = {
        id_: pixel_fingerprint(open_photo(photo.path, photo.box, as_uncorrected_rgb))
        for id_, photo in unknown.items()
        if photo_fingerprint(photo.path) != file_fingerprint(photo.path)
    }
    for former, ids in grouped(uncorrected, uncorrected.__getitem__).items():
        # All white drawings of one size had the fingerprint of a blank, so their names decide.
        by_path = {table.relative(id_): id_ for id_ in ids}
        by_name = {Path(id_).name: id_ for id_ in ids}
        for entry in recorded.get(former, ()):
            renamed = ids[0] if len(ids) == len(recorded[former]) == 1 else None
            if id_ := by_path.get(entry.path) or by_name.get(Path(entry.path).name, renamed):
                entry.pixels = pixels[id_]
