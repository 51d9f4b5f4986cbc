"""Reads a user's own trials from a table of target photos and their distractors."""

from collections.abc import Sequence
from pathlib import Path

from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.core.records import Item
from pragcli.photos.matching import ItemIndex
from pragcli.tables.headers import IMAGE_HEADERS
from pragcli.tables.reading import Row, read_table

_COLUMNS = {
    "target": ("target", *IMAGE_HEADERS),
    "distractor": ("distractor", "distractors", "distractor_1"),
}


def read_pairings(path: Path, items: Sequence[Item]) -> list[list[Item]]:
    """Return the items of each different row, with the target first."""
    rows, found = read_table(path, _COLUMNS), {}
    index = ItemIndex(
        items, (n for r in rows for n in r.numbered("target", *_COLUMNS["distractor"]))
    )

    def named(name: str, row: Row) -> Item:
        if (item := index.find(name, row.place)) is None:
            raise UserError(f"{row.place}: the run has no photo '{name}'.")
        return item

    for row in rows:
        if not 0 < len(others := row.numbered("distractor", "distractors")) <= limits.DISTRACTORS:
            raise UserError(f"{row.place}: a target needs 1 to {limits.DISTRACTORS} distractors.")
        trial = [named(name, row) for name in (row.required("target"), *others)]
        if len(set(ids := tuple(item.id for item in trial))) < len(ids):
            raise UserError(f"{row.place}: a photo is named twice.")
        found[ids] = trial
    return list(found.values())
