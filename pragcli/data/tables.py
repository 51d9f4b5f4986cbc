"""Reads and writes users' tables: CSV with any common separator, JSONL and JSON."""

import ast
import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pragcli.core import limits
from pragcli.core.errors import UserError, format_list
from pragcli.core.text import tidy
from pragcli.data.delimited import IsHeader, guarded, read_grid, require_fit, unguarded
from pragcli.store.files import json_lines, parse_json, read_text

Columns = Mapping[str, Sequence[str]]  # our name for a column, and the headers that mean it


def canonical_id(value: object) -> str:
    """Return one spelling for 42, 42.0, "42" and "000042"."""
    text = tidy(str(value))
    number = re.fullmatch(r"0*([0-9]+)(\.0+)?", text)
    return number[1] if number else text


def plain(name: str) -> str:
    """Return a name in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]+", "", tidy(name).casefold())


@dataclass(frozen=True)
class Row:
    """Holds one row of a table, and names its file and line when a cell is wrong."""

    place: str  # the file and line, for messages
    cells: dict[str, Any]
    longest: int = limits.CAPTION_CHARACTERS

    def text(self, column: str) -> str:
        """Return a cell's text on one line, or "" if the cell is missing."""
        value = self.cells.get(column)
        if isinstance(value, list | dict):
            raise UserError(f"{self.place}: '{column}' must be one value, not a list or object.")
        text = "" if value is None else tidy(str(value))
        if len(text) > self.longest:
            raise UserError(f"{self.place}: '{column}' is longer than {self.longest:,} characters.")
        return text

    def required(self, column: str) -> str:
        """Return a cell's text, or raise `UserError` if it is empty."""
        if not (text := self.text(column)):
            raise UserError(f"{self.place}: '{column}' is empty.")
        return text

    def texts(self, column: str) -> list[str]:
        """Return the non-empty texts of a cell that holds one text or a list of them."""
        value = self.cells.get(column)
        if isinstance(value, str) and re.fullmatch(r"\[(['\"].*['\"])?\]", self.text(column)):
            with suppress(ValueError, SyntaxError):  # a list as a data frame writes it into CSV
                value = ast.literal_eval(value)
        values = value if isinstance(value, list) else [value]
        cells = (Row(self.place, {column: one}, self.longest) for one in values)
        return [text for cell in cells if (text := cell.text(column))]

    def numbered(self, *columns: str) -> list[str]:
        """Return the texts of the columns and their numbered variants, such as `Caption 2`."""
        alike = (name for name in self.cells if plain(name).rstrip("0123456789") in columns)
        return [text for name in alike for text in self.texts(name)]


def read_table(
    path: Path, required: Columns, optional: Columns | None = None, json_key: str | None = None
) -> list[Row]:
    """Read the rows, with known columns under our names and others under their own.

    `json_key` names the list to read where the file is a single JSON object.
    """
    columns = {**required, **(optional or {})}
    text = read_text(path)
    is_json = path.suffix.lower() in (".json", ".jsonl") or re.match(r'\s*(\[\s*)?\{\s*"', text)
    found = _json_rows(path, text, json_key) if is_json else _csv_rows(path, text, required)
    rows = []
    names: dict[tuple[str, ...], list[str]] = {}
    for place, header, values in found:
        if header not in names:
            names[header] = our_names(place, header, columns)
            if missing := [name for name in required if name not in names[header]]:
                raise UserError(
                    f"{place}: no '{missing[0]}' among {format_list(header) or 'its fields'}."
                )
        rows.append(Row(place, dict(zip(names[header], values, strict=False))))
    if not rows:
        raise UserError(f"{path} has no rows.")
    return rows


def table_text(path: Path, rows: Sequence[dict[str, Any]]) -> str:
    """Return the rows in the format that the file's suffix names: CSV, JSON, or else JSONL."""
    if path.suffix.lower() == ".json":
        return json.dumps(rows, ensure_ascii=False, indent=1) + "\n"
    if path.suffix.lower() not in (".csv", ".tsv"):
        return json_lines(rows)
    text = io.StringIO()
    writer = csv.writer(text, "excel-tab" if path.suffix.lower() == ".tsv" else "excel")
    header = list(dict.fromkeys(name for row in rows for name in row))
    writer.writerows([header, *([as_cell(row.get(name)) for name in header] for row in rows)])
    return f"\N{BYTE ORDER MARK}{text.getvalue()}"  # without it, Excel garbles accents


def as_cell(value: object) -> object:
    """Return the value in a form that a spreadsheet won't run as a formula."""
    if isinstance(value, list):
        value = " | ".join(v if isinstance(v, str) else json.dumps(v) for v in value)
    return guarded(value) if isinstance(value, str) else value


def header_test(required: Columns) -> IsHeader:
    """Return a test of whether a row names all the required columns."""
    wanted = [{plain(alias) for alias in aliases} for aliases in required.values()]
    return lambda row, _: all(names & set(map(plain, row)) for names in wanted)


def needs_header(path: Path, required: Columns) -> UserError:
    return UserError(f"{path} needs a header row with the columns {', '.join(required)}.")


def our_names(place: str, header: Sequence[str], columns: Columns) -> list[str]:
    """Return a header with the known columns under our names."""
    names, keys = list(header), [plain(cell) for cell in header]
    taken: set[str] = set()
    for name, aliases in columns.items():
        # The first alias wins, so COCO's `image_id` is the id, not the annotation's own `id`.
        free = (key for key in map(plain, aliases) if key in keys and key not in taken)
        if key := next(free, None):
            taken.add(key)
            if keys.count(key) > 1:
                raise UserError(f"{place}: two columns are called '{header[keys.index(key)]}'.")
            names = [f"_{other}" if other == name else other for other in names]
            names[keys.index(key)] = name
    return names


_Found = Iterator[tuple[str, tuple[str, ...], list[Any]]]


def _csv_rows(path: Path, text: str, required: Columns) -> _Found:
    if not (grid := read_grid(path, text, header_test(required))):
        raise needs_header(path, required)
    require_fit(path, grid)
    header = grid[0][1]
    for line, cells in grid[1:]:
        if cells != header:
            yield f"{path}, line {line}", tuple(header), list(map(unguarded, cells))


def _json_rows(path: Path, text: str, key: str | None) -> _Found:
    for place, record in json_records(path, text, key):
        yield place, tuple(record), list(record.values())


def json_records(path: Path, text: str, key: str | None) -> list[tuple[str, dict[str, Any]]]:
    """Return the objects of a JSON or JSONL file, each after its place in the file."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    entries: list[tuple[str, Any]] = []
    if len(lines) > 1 and re.fullmatch(r"\s*\{.*\}\s*", lines[0][1]):
        entries = [(f"{path}, line {n}", parse_json(path, line, n)) for n, line in lines]
    elif lines:
        whole = parse_json(path, text)
        whole = whole.get(key, whole) if isinstance(whole, dict) else whole
        listed = whole if isinstance(whole, list) else [whole]
        entries = [(f"{path}, entry {number}", entry) for number, entry in enumerate(listed, 1)]
    for place, entry in entries:
        if not isinstance(entry, dict):
            raise UserError(f"{place}: expected an object in braces.")
    return entries
