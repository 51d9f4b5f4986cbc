"""Finds the header and separator of a CSV or TSV file, and splits it into cells."""

import csv
import re
from collections.abc import Callable, Sequence
from itertools import islice, product, zip_longest
from pathlib import Path
from typing import NamedTuple

from pragcli.core.errors import UserError

SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30  # lines
_LONGEST_HEADER = 100_000  # characters
_LAST_LINE = "end"  # added to every file: an unclosed quote swallows it
_FORMULA = r"\s*[=+\-@]"
_GUARD = re.compile(rf"^'(?={_FORMULA})")

Grid = list[tuple[int, list[str]]]  # each row's line number and cells
IsHeader = Callable[[list[str], list[str]], bool]  # it gets a row and the one below it


class Layout(NamedTuple):
    """Says where a table begins in its file, and what separates its cells."""

    lines_above: int
    separator: str


def find_layout(lines: Sequence[str], is_header: IsHeader) -> Layout | None:
    """Return the first line and separator that give a header, or None if none does."""
    filled = (number for number, line in enumerate(lines) if line.strip(f"{SEPARATORS} "))
    top = list(islice(filled, _HEADER_WITHIN))
    for (above, below), separator in product(zip_longest(top, top[1:]), SEPARATORS):
        pair = (lines[above], "" if below is None else lines[below])
        if is_header(*(_cells(line[:_LONGEST_HEADER], separator) for line in pair)):
            return Layout(above, separator)
    return None


def split_rows(path: Path, lines: Sequence[str], layout: Layout, skip_spaces: bool = True) -> Grid:
    """Return every row from the header on, with its cells as they were written."""
    above, separator = layout
    ended = (f"{line}\n" for line in [*lines[above:], _LAST_LINE])
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=skip_spaces)
    try:
        rows = [(above + reader.line_num, row) for row in reader]
    except csv.Error as error:
        raise UserError(f"{path}, line {above + reader.line_num}: {error}.") from None
    if rows.pop()[1] != [_LAST_LINE]:
        opened = (rows[-1][0] if rows else above) + 1
        raise UserError(f"{path}, line {opened}: a quote is opened and never closed.")
    return rows


def read_grid(path: Path, text: str, is_header: IsHeader) -> Grid:
    """Return the non-empty rows from the header on, split by the header's separator."""
    if (layout := find_layout(lines := text.split("\n"), is_header)) is None:
        return []
    rows = ((n, [cell.strip() for cell in row]) for n, row in split_rows(path, lines, layout))
    return [(number, cells) for number, cells in rows if any(cells)]


def require_fit(path: Path, grid: Grid) -> None:
    """Raise `UserError` if a row has cells beyond the header's last."""
    width = max(place for place, cell in enumerate(grid[0][1]) if cell.strip()) + 1
    for line, cells in grid[1:]:
        if any(map(str.strip, cells[width:])):
            raise UserError(
                f"{path}, line {line}: more cells than the header has. "
                "Put quotes around text that holds the separator."
            )


def guarded(text: str) -> str:
    """Return text in a form that a spreadsheet won't run as a formula."""
    return f"'{text}" if re.match(_FORMULA, text) else text


def unguarded(cell: str) -> str:
    """Return the text that `guarded` was given."""
    return _GUARD.sub("", cell)


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
