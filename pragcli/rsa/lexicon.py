"""Reads a lexicon from a table with a row for each message and a column for each state."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from pragcli.core import limits
from pragcli.core.errors import UserError, format_list
from pragcli.core.progress import log
from pragcli.core.text import tidy
from pragcli.tables.columns import plain
from pragcli.tables.delimited import Grid, cells_of, filled_rows, find_layout, split_rows, top_lines
from pragcli.tables.numbers import decimal_mark, read_number
from pragcli.tables.workbooks import read_table_text

_WORDS = {"": 0.0, "true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_TOTALS, _COSTS = ("total", "totals", "sum", "grandtotal"), ("cost", "costs")
_PRIORS, _CORNERS = ("prior", "priors"), ("", "message", "messages", "utterance", "utterances")
_SHAPE = "one header row of states, then rows of a message and its numbers"
_LARGEST_FILE = 100 * limits.LEXICON  # bytes
_MOST_SEPARATORS = 5 * limits.LEXICON  # with room for names, costs and empty columns


@dataclass(frozen=True)
class Lexicon:
    """Says how true each message is of each state."""

    path: Path
    messages: list[str]
    states: list[str]
    truth: np.ndarray  # [messages, states]
    prior: dict[str, float]  # from a row called `prior`
    costs: dict[str, float]  # from a column called `cost`

    def ordered_as(self, other: "Lexicon") -> np.ndarray:
        """Return the truth values in the other lexicon's order of messages and states."""
        if odd := {*self.messages} ^ {*other.messages} | {*self.states} ^ {*other.states}:
            raise UserError(
                f"{other.path} and {self.path} don't both have {format_list(sorted(odd))}."
            )
        rows, columns = _places(self.messages, other.messages), _places(self.states, other.states)
        return self.truth[np.ix_(rows, columns)]


def _places(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    places = {name: place for place, name in enumerate(names)}
    return [places[name] for name in wanted]


def read_lexicon(path: Path) -> Lexicon:
    (_, header), *rows = _read_grid(path)
    columns, names = _without_padding(header)[1:], [tidy(cells[0]) for _, cells in rows]
    if (len(columns) - 2) * (len(names) - 2) > limits.LEXICON:  # less prior, costs and totals
        raise _too_large(path)
    _refuse_repeats(path, "state", columns)
    _refuse_repeats(path, "message", names)
    table = _numbers(path, rows, columns)
    is_message, prior_row = _roles(path, "row", names, table, _PRIORS)
    summed = table[is_message]
    is_state, cost_column = _roles(path, "column", columns, summed.T, _COSTS)
    messages, states = list(compress(names, is_message)), list(compress(columns, is_state))
    if (truth := summed[:, is_state]).size > limits.LEXICON:
        raise _too_large(path)
    if not states:
        raise UserError(f"{path} has no column for a state.")
    if unfit := list(compress(states, ~truth.any(axis=0))):
        raise UserError(
            f"{path}: no message fits the state {format_list(unfit)}, so nothing can be said."
        )
    if false := list(compress(messages, ~truth.any(axis=1))):
        raise UserError(
            f"{path}: the message {format_list(false)} fits no state, so it means nothing."
        )
    weights = [] if prior_row is None else table[prior_row, is_state].tolist()
    costs = [] if cost_column is None else summed[:, cost_column].tolist()
    prior = dict(zip(states, weights, strict=False))
    return Lexicon(path, messages, states, truth, prior, dict(zip(messages, costs, strict=False)))


def _too_large(path: Path) -> UserError:
    return UserError(
        f"{path} is too large: a lexicon has up to {limits.LEXICON:,} cells and "
        f"{_LARGEST_FILE:,} bytes."
    )


def _read_grid(path: Path) -> Grid:
    """Return the header and the filled rows below it, with the messages in the first column."""
    if path.is_file() and path.stat().st_size > _LARGEST_FILE:
        raise _too_large(path)
    text = read_table_text(path, lambda sheet: bool(find_layout(sheet.split("\n"), _is_header)))
    if (layout := find_layout(lines := text.split("\n"), _is_header)) is None:
        raise UserError(f"{path} needs {_SHAPE}.")
    if text.count(layout.separator) > _MOST_SEPARATORS:
        raise _too_large(path)
    rows = filled_rows(split_rows(path, lines, layout))
    margin = min((next(n for n, c in enumerate(row) if c.strip()) for _, row in rows), default=0)
    if len(grid := [(n, [cell.strip() for cell in row[margin:]]) for n, row in rows]) < 2:
        raise UserError(f"{path} needs {_SHAPE}.")
    above = [cells_of(lines[n], layout.separator) for n in top_lines(lines[: layout.lines_above])]
    if _is_a_message(header := grid[0][1], above):
        raise UserError(
            f"{path}, line {grid[0][0]} looks like a message, with no header that fits above it. "
            f"A lexicon needs {_SHAPE}. If this is the header, begin it with 'message'."
        )
    if place := next((n for n, cell in enumerate(header) if plain(cell) == "message"), 0):
        grid = [(n, [*row[place : place + 1], *row[:place], *row[place + 1 :]]) for n, row in grid]
    return grid


def _is_a_message(header: list[str], above: Sequence[list[str]]) -> bool:
    """Return whether what passed for the header is a row of numbers. States may be numbered."""
    corner, *names = _without_padding(header) or [""]
    if plain(corner) in _CORNERS or not all(map(_is_number, names)):
        return False
    are_truths = all(re.fullmatch(r"[01]|\d*[.,]\d+|\D*", name) for name in names)
    return are_truths or any(_width(row) > min(2, len(names)) for row in above)


def _roles(
    path: Path, kind: str, names: Sequence[str], table: np.ndarray, special: Sequence[str]
) -> tuple[np.ndarray, int | None]:
    """Return which rows of `table` hold truth values, and which has one of the special names.

    A row of totals is neither, whether or not it counts the special row.
    """
    keys = list(map(plain, names))
    is_truth = np.array([key not in special for key in keys], dtype=bool)
    if len(places := np.flatnonzero(~is_truth).tolist()) > 1:
        raise UserError(f"{path} has more than one {kind} called {special[0]}.")
    for place in (place for place, key in enumerate(keys) if key in _TOTALS):
        total = table[place]
        truths = table[is_truth].sum(axis=0) - total
        sums = (truths, truths + table[places].sum(axis=0))
        if any(np.allclose(total[total > 0], each[total > 0], rtol=1e-9, atol=0) for each in sums):
            log.warning(
                "%s: left out the %s '%s', which only adds up the others.", path, kind, names[place]
            )
            is_truth[place] = False
    return is_truth, next(iter(places), None)


def _is_header(row: list[str], below: list[str]) -> bool:
    """Return whether a row has names after its first cell, with numbers under them."""
    has_numbers = any(cell.strip() and _is_number(cell) for cell in below[1:])
    return has_numbers and _width(row) > 1 and len(row) >= _width(below) - 1


def _width(cells: Sequence[str]) -> int:
    """Return the number of cells up to the last filled one."""
    return next((width for width in range(len(cells), 0, -1) if cells[width - 1].strip()), 0)


def _without_padding(cells: Sequence[str]) -> list[str]:
    return [tidy(cell) for cell in cells[: _width(cells)]]


def _refuse_repeats(path: Path, kind: str, names: Sequence[str]) -> None:
    if not all(names):
        raise UserError(f"{path}: a {kind} has no name.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"{path} has the {kind} {format_list(repeated)} twice.")


def _numbers(path: Path, rows: Grid, columns: Sequence[str]) -> np.ndarray:
    """Return the cells after each row's name, as [rows, columns]."""
    mark = decimal_mark({cell for _, cells in rows for cell in cells[1:]})
    known: dict[str, float] = {}  # most lexicons hold few different numbers
    numbers = []
    for line, (name, *cells) in rows:
        if len(cells) == len(columns) - 1 and plain(name) in _PRIORS:
            cells.append("")  # a prior has no cost
        if len(cells) < len(columns) or any(cells[len(columns) :]):
            raise UserError(
                f"{path}, line {line}: {len(cells)} values, for {len(columns)} columns."
            )
        for column, cell in zip(columns, cells, strict=False):
            if cell not in known:
                known[cell] = _number(f"{path}, line {line}", column, cell, mark)
            numbers.append(known[cell])
    return np.reshape(numbers, (len(rows), len(columns)))


def _number(place: str, column: str, cell: str, mark: str | None) -> float:
    number = _WORDS[word] if (word := cell.lower()) in _WORDS else read_number(word, mark, place)
    if number is None or not 0 <= number < math.inf:
        raise UserError(
            f"{place}: '{cell}' under {column} is not a number of 0 or more. "
            "The messages go in the first column, under one row of states."
        )
    return number


def _is_number(cell: str) -> bool:
    word = cell.strip().lower()
    return word in _WORDS or any(read_number(word, mark, "") is not None for mark in ".,")
