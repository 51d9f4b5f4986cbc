"""Says what a table calls each photo, and which of a photo's rows holds its caption."""

import re
from collections.abc import Container, Mapping, Sequence

from pragcli.collection.table import Entry, is_reviewed
from pragcli.core.errors import UserError, format_list
from pragcli.core.sequences import grouped
from pragcli.core.text import tidy
from pragcli.tables.editing import EditableTable
from pragcli.tables.headers import PHOTO_NAME

Rows = dict[str, list[int]]  # the numbers of the rows that bear each name


def row_name(path: str) -> str:
    """Return a photo's path in a form that no spreadsheet trims, unquotes or runs."""
    return f"./{path}" if re.match(r"[\s'=+\-@]", path) else path


def rows_by_image(table: EditableTable, known: Container[str]) -> Rows:
    """Return each name's rows. A `known` name keeps the spaces or the quote that it begins with."""

    def name(row: int) -> str:
        exact = str(table.exact_value(row, "image") or "")
        return exact if exact in known else str(table.value(row, "image") or "")

    rows = grouped(range(len(table)), name)
    rows.pop("", None)
    return rows


def deciding_row(table: EditableTable, rows: Sequence[int], entry: Entry | None) -> int:
    """Return the row that holds a photo's caption. The user's caption comes before pragcap's."""
    if len(rows) == 1:
        return rows[0]
    ours, captions = ("", entry.caption if entry else ""), [table.text(r, "caption") for r in rows]
    theirs = [caption for caption in dict.fromkeys(captions) if caption not in ours]
    if len(theirs) > 1:
        raise UserError(
            f"{table.path} has {len(theirs)} captions of yours for {table.text(rows[0], 'image')}: "
            f"{format_list(repr(caption[:60]) for caption in theirs)}. Keep one of those rows."
        )
    ranks = [
        (caption not in ours, bool(caption), is_reviewed(table, row))
        for row, caption in zip(rows, captions, strict=True)
    ]
    return rows[ranks.index(max(ranks))]


def missing_photos(
    table: EditableTable, rows: Rows, found: Container[str], entries: Mapping[str, Entry]
) -> list[str]:
    """Return the names whose photos were not found. A row such as `Total` names no photo."""
    omits_suffixes = any(name in found and not PHOTO_NAME.fullmatch(name) for name in rows)

    def is_photo(name: str) -> bool:
        if PHOTO_NAME.fullmatch(tidy(name)) or (name in entries and entries[name].pixels):
            return True
        return omits_suffixes and table.text(rows[name][0], "caption")[:1].isalpha()

    return [name for name in rows if name not in found and is_photo(name)]
