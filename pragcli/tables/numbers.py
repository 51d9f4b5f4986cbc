"""Reads numbers as spreadsheets write them, with either decimal mark and with thousands."""

import re
from collections.abc import Iterable

from pragcli.core.errors import UserError

_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # as 1,200 is both 1200 and 1.2


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that a table's unambiguous numbers share, if they show one."""
    found = (re.fullmatch(r"[+-]?\d*([.,])\d+", c) for c in cells if not _EITHER.fullmatch(c))
    marks = {number[1] for number in found if number}
    return marks.pop() if len(marks) == 1 else None


def read_number(text: str, mark: str | None, place: str) -> float | None:
    """Return a cell's number or None, or raise `UserError` if it can be read in two ways."""
    text = re.sub(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}\b)", "", text)
    if either := _EITHER.fullmatch(text):
        if mark is None and either[1] == ",":
            raise UserError(
                f"{place}: '{text}' is ambiguous. Write {text.replace(',', '')} or "
                f"{text.replace(',', '.')}."
            )
        text = text if either[1] == (mark or ".") else text.replace(either[1], "")
    elif grouped := re.fullmatch(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", text):
        text = text.replace(grouped[1], "")
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        return None
