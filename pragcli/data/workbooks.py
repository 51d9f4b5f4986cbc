"""Turns an Excel workbook's sheets into the text of tables, so that one reader serves both."""

import csv
import io
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pragcli.core import limits
from pragcli.core.errors import UserError, first_line, format_list
from pragcli.core.progress import log
from pragcli.core.text import tidy
from pragcli.store.files import read_bytes, read_text

_WORKBOOKS, _UNREAD = (".xlsx", ".xlsm"), (".xls", ".ods", ".numbers", ".parquet")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in _WORKBOOKS


def read_table_text(path: Path, fits: Callable[[str], bool]) -> str:
    """Return a file's text or, of a workbook, the first visible sheet that `fits`."""
    if path.suffix.lower() in _UNREAD:
        raise UserError(f"pragcap doesn't read {path.suffix} files. Save {path} as .xlsx or .csv.")
    if not is_workbook(path):
        return read_text(path)
    sheets = _sheets(path)
    first, *others = [name for name, text in sheets.items() if fits(text)] or [*sheets, ""][:1]
    if others:
        log.warning("%s: reading the sheet '%s', and not %s.", path, first, format_list(others))
    return sheets.get(first, "")


def _sheets(path: Path) -> dict[str, str]:
    import openpyxl

    content = io.BytesIO(read_bytes(path))
    try:
        if sum(part.file_size for part in zipfile.ZipFile(content).infolist()) > limits.WORKBOOK:
            raise ValueError(f"it unpacks to more than {limits.WORKBOOK:,} bytes")
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
            texts = {s.title: _text(s) for s in book.worksheets if s.sheet_state == "visible"}
    except Exception as error:  # a damaged workbook can raise anything
        raise UserError(f"{path} can't be read as a workbook: {first_line(error)}.") from None
    return {name: text for name, text in texts.items() if text.strip()}


def _text(sheet: Any) -> str:
    """Return a sheet with a line for each row, so that messages give its row numbers."""
    sheet.reset_dimensions()  # some programs record a wrong size
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for row in sheet.iter_rows(values_only=True):
        writer.writerow("" if cell is None else tidy(str(cell)) for cell in row)
        if text.tell() > limits.WORKBOOK:
            raise ValueError(f"a sheet holds more than {limits.WORKBOOK:,} characters")
    return text.getvalue()
