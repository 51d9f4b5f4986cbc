"""Finds the photo that each row of a table of captions is about."""

from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from pragcli.collection.table import CaptionTable, Entry, normal
from pragcli.core.errors import UserError
from pragcli.core.sequences import grouped
from pragcli.data.photo_index import PhotoIndex
from pragcli.data.photo_lists import list_photos


def match_rows(
    table: CaptionTable,
    names: Collection[str],
    entries: Mapping[str, Entry],
    pixels: Mapping[str, str],
) -> dict[str, str]:
    """Return the name of each photo's row, for the photos that have one.

    `pixels` has each photo's fingerprint. A row follows its photo's content to a new name, even if
    another photo has taken the old one.
    """
    by_path, index = {normal(id_): id_ for id_ in pixels}, cache(lambda: PhotoIndex(pixels))

    def named(name: str) -> str | None:
        if name in entries:
            return by_path.get(table.absolute(entries[name].path))
        found = by_path.get(normal(name)) or by_path.get(table.absolute(name))
        return found or index().find(name, str(table.path))

    at_its_path = {name: named(name) for name in names}
    found = {
        id_: name
        for name, id_ in at_its_path.items()
        if id_ and name in entries and entries[name].pixels == pixels[id_]
    }
    unclaimed = grouped((id_ for id_ in pixels if id_ not in found), pixels.__getitem__)
    taken = set(found.values())
    for name in names:
        if name in entries and name not in taken and (same := unclaimed.get(entries[name].pixels)):
            moved = min(same, key=lambda id_: Path(id_).name != Path(name).name)
            same.remove(moved)
            found[moved] = name
            taken.add(name)
    for name, id_ in at_its_path.items():
        if id_ and name not in taken:
            found.setdefault(id_, name)
    return found


class PhotoFinder:
    """Finds the files of a table's photos, for the commands that are given only the table."""

    def __init__(self, table: CaptionTable, images: Path | None) -> None:
        self._table, self._images, self.history = table, images, table.history()
        self._index = images and PhotoIndex(list_photos(images))
        self.folder = normal(images) if images else table.absolute(self.history.folder)

    def find(self, name: str) -> Path | None:
        """Return the photo that the table calls `name`, or None if it is not there."""
        if self._images and self._index:
            found = self._index.find(name, str(self._table.path))
            return normal(self._images / found) if found else None
        if entry := self.history.entries.get(name):
            places = [self._table.absolute(entry.path)] if not entry.is_missing else []
        else:
            places = [self._table.absolute(name), normal(name)]
        return next((path for path in places if path.is_file()), None)

    def require_any(self, names: Collection[str]) -> None:
        if not any(map(self.find, names)):
            raise UserError(
                f"None of the photos of {self._table.path} is there. Name their folder in --images."
            )
