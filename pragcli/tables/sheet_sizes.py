"""Measures a workbook's sheets before they are loaded, as loading fills in every empty cell."""

import re
from collections.abc import Iterator
from zipfile import ZipFile

_XLSX_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,9})(\d{1,12})[^<>]*(?<!/)>""")
_ODS_TAG = re.compile(rb"<table:(?:covered-)?table-(row|cell)(?=[\s/>])([^<>]*)>")
_ODS_REPEATS = re.compile(rb"""-repeated=["'](\d{1,12})""")


def sheet_sizes(archive: ZipFile) -> Iterator[tuple[int, int]]:
    """Yield each sheet's last filled row and column, counting from 1."""
    for name in archive.namelist():
        if name == "content.xml":
            yield from map(_ods_size, re.split(rb"<table:table[\s>]", archive.read(name)))
        elif re.fullmatch(r"xl/worksheets/[^/]+\.xml", name, re.I):
            yield _xlsx_size(archive.read(name))


def _xlsx_size(xml: bytes) -> tuple[int, int]:
    rows, columns = 0, set()
    for cell in _XLSX_CELL.finditer(xml):
        rows = max(rows, int(cell[2]))
        columns.add(cell[1])
    return rows, max(map(_column_number, columns), default=0)


def _column_number(letters: bytes) -> int:
    return sum((code - ord("A") + 1) * 26**place for place, code in enumerate(reversed(letters)))


def _ods_size(xml: bytes) -> tuple[int, int]:
    row = column = rows = columns = 0
    for tag in _ODS_TAG.finditer(xml):
        kind, attributes = tag.groups()
        count = int(repeats[1]) if (repeats := _ODS_REPEATS.search(attributes)) else 1
        if kind == b"row":
            row, column = row + count, 0
        else:
            column += count
            if b"value" in attributes:
                rows, columns = row, max(columns, column)
    return rows, columns
