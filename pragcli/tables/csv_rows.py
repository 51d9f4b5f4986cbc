"""Reads the header and the rows of a delimited table, which may lack a header or quotes."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from pragcli.core.errors import UserError
from pragcli.core.text import words
from pragcli.tables.columns import (
    Columns,
    Texts,
    has_columns,
    is_id_and_texts,
    missing_column,
    numbered_header,
)
from pragcli.tables.delimited import (
    SEPARATORS,
    Grid,
    Layout,
    cells_of,
    filled_rows,
    find_layout,
    require_fit,
    split_rows,
    top_lines,
    unguarded,
)
from pragcli.tables.headers import PHOTO_NAME

Found = Iterator[tuple[str, tuple[str, ...], list[str]]]  # each row's place, header and cells


def header_layout(lines: Sequence[str], required: Columns) -> Layout | None:
    """Return where the first row is that names the required columns, or None."""
    return find_layout(lines, lambda row, _: has_columns(row, required))


def _no_header(path: Path, lines: Sequence[str], required: Columns) -> UserError:
    """Return the error for a table with no usable header, which quotes its likeliest one."""
    rows = [cells_of(lines[n], mark) for n, mark in product(top_lines(lines), SEPARATORS)]

    def likeness(row: list[str]) -> tuple[int, int]:
        known = sum(has_columns(row, {name: aliases}) for name, aliases in required.items())
        return known, min(2, sum(map(bool, row)))

    return missing_column(str(path), max(rows, key=likeness, default=[]), required)


def csv_rows(path: Path, text: str, required: Columns) -> Found:
    """Yield the rows below the header, or all rows if the table plainly has none."""
    lines, numbers = text.split("\n"), numbered_header(required)
    if not numbers and (layout := header_layout(lines, required)):
        (_, header), *rows = filled_rows(split_rows(path, lines, layout))
        header = [cell.strip() for cell in header]
        last = max(place for place, cell in enumerate(header) if cell)
        sentences = (name for name in required if isinstance(required[name], Texts))
        if any(has_columns([header[last]], {name: required[name]}) for name in sentences):
            rows = _with_whole_sentences(rows, last, lines, layout.separator)
        require_fit(path, [(0, header), *rows])
    elif layout := _first_data_row(lines, required, bool(numbers)):
        rows = filled_rows(split_rows(path, lines, layout))
        last = len(numbers) - 1 if numbers else 1
        if not numbers or min(len(cells) for _, cells in rows) == len(numbers):
            rows = _with_whole_sentences(rows, last, lines, layout.separator)
        width = max(len(cells) for _, cells in rows)
        if numbers:
            header = [str(n + 1) for n in range(width)]
        else:
            header = _implied_header(path, rows, width, required)
    else:
        raise _no_header(path, lines, required)
    for line, cells in rows:
        if (cells := [cell.strip() for cell in cells]) != header:
            yield f"{path}, line {line}", tuple(header), list(map(unguarded, cells))


def _with_whole_sentences(rows: Grid, last: int, lines: Sequence[str], separator: str) -> Grid:
    """Rejoin the last column, unless every row ends in a word or number that is a column too."""
    ends = [cells[-1].split() if cells[last + 1 :] else [] for _, cells in rows]
    if len(rows) > 1 and all(len(end) == 1 for end in ends):
        return rows
    return [(n, _rejoined(cells, last, lines[n - 1], separator)) for n, cells in rows]


def _rejoined(cells: list[str], last: int, line: str, separator: str) -> list[str]:
    """Return a row in which a last cell that was split at its own commas is whole again."""
    if separator not in ",;" or not any(cells[last + 1 :]):
        return cells
    *before, rest = line.rstrip(f"{separator} ").split(separator, last)
    is_bare = [cell.strip() for cell in before] == [cell.strip() for cell in cells[:last]]
    # In a sentence a comma comes before a space or within a number. Between cells it seldom does.
    divides = re.search(rf'{separator}(?!\s|(?<=\d{separator})\d|"(?:\s|$))', rest)
    is_quoted = re.match(rf'\s*"[^"]*"\s*{separator}', rest)
    return [*cells[:last], rest] if is_bare and not (divides or is_quoted) else cells


def _first_data_row(lines: Sequence[str], required: Columns, is_numbered: bool) -> Layout | None:
    """Return where a table with no header begins: at a photo's name or a number, and a text."""
    if not (is_numbered or is_id_and_texts(required)):
        return None
    top = top_lines(lines)
    for (place, number), separator in product(enumerate(top), "\t|;,"):
        first, *others = cells_of(lines[number], separator)
        is_id = not re.search("[\t|;,]", first) and re.fullmatch(
            rf"\d+|{PHOTO_NAME.pattern}", first.strip(), re.I
        )
        if any(others) and (is_id or is_numbered):
            above = cells_of(lines[top[place - 1]], separator) if place else []
            return None if sum(map(bool, above)) > 1 else Layout(number, separator)  # or a title
    return None


def _is_sentence(cell: str) -> bool:
    is_one_token = cell.isascii() and " " not in cell
    return len(words(cell)) > 1 and not (is_one_token or PHOTO_NAME.fullmatch(cell))


def _implied_header(path: Path, rows: Grid, width: int, required: Columns) -> list[str]:
    """Return a header for a column of ids and columns of sentences. Counters are left out."""
    (id_name, (id_header, *_)), (name, (text_header, *_)) = required.items()
    header = [id_header]
    for place in range(1, width):
        cells = [row[place].strip() for _, row in rows if place < len(row) and row[place].strip()]
        if all(cell.isdigit() for cell in cells):
            header.append("")
        elif any(map(_is_sentence, cells)) or (width == 2 and not PHOTO_NAME.fullmatch(cells[0])):
            header.append(f"{text_header} {place}")
        else:
            raise UserError(
                f"{path} has no header, and its column {place + 1} holds single words such as "
                f"'{cells[0][:40]}'. Number the columns: `column` {id_name}=1 `column` {name}=2."
            )
    return header
