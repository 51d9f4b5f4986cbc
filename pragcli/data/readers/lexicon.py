"""Reads a lexicon from a table with a row for each message and a column for each state."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pragcli.core import limits
from pragcli.core.errors import UserError, format_list
from pragcli.core.progress import log
from pragcli.core.text import tidy
from pragcli.data.columns import plain
from pragcli.data.delimited import find_layout, read_grid
from pragcli.data.numbers import decimal_mark, read_number
from pragcli.data.workbooks import read_table_text

_WORDS = {"": 0.0, "true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_TOTALS, _COSTS = ("total", "totals", "sum", "grandtotal"), ("cost", "costs")
_BYTES_A_CELL = 30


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
        rows = [self.messages.index(message) for message in other.messages]
        return self.truth[rows][:, [self.states.index(state) for state in other.states]]


def read_lexicon(path: Path) -> Lexicon:
    too_large = UserError(f"{path} is too large: a lexicon has up to {limits.LEXICON:,} cells.")
    if path.is_file() and path.stat().st_size > _BYTES_A_CELL * limits.LEXICON:
        raise too_large
    text = read_table_text(path, lambda sheet: bool(find_layout(sheet.split("\n"), _is_header)))
    grid = read_grid(path, text, _is_header)
    if len(grid) < 2:
        raise UserError(
            f"{path} needs one header row of states, then rows of a message and its numbers."
        )
    header = list(map(plain, grid[0][1]))
    if "message" in header and (place := header.index("message")):
        grid = [(n, [*row[place : place + 1], *row[:place], *row[place + 1 :]]) for n, row in grid]
    names = _without_padding(grid[0][1])[1:]
    if len(names) * (len(grid) - 1) > limits.LEXICON:
        raise too_large
    _refuse_repeats(path, "state", names)
    _refuse_repeats(path, "message", [cells[0] for _, cells in grid[1:]])
    mark = decimal_mark(cell for _, cells in grid[1:] for cell in cells[1:])
    rows = {tidy(row[0]): _numbers(f"{path}, line {n}", row, names, mark) for n, row in grid[1:]}
    prior = next((rows.pop(name) for name in list(rows) if plain(name) in ("prior", "priors")), {})
    _drop_totals(path, rows, prior, names)
    cost = next((name for name in names if plain(name) in _COSTS), None)
    states = [name for name in names if name != cost]
    truth = np.array([[row[state] for state in states] for row in rows.values()], ndmin=2)
    if unfit := [state for n, state in enumerate(states) if not truth[:, n : n + 1].any()]:
        raise UserError(
            f"{path}: no message fits the state {format_list(unfit)}, so nothing can be said."
        )
    if false := [message for message, row in zip(rows, truth, strict=True) if not row.any()]:
        raise UserError(
            f"{path}: the message {format_list(false)} fits no state, so it means nothing."
        )
    costs = {message: row[cost] for message, row in rows.items()} if cost else {}
    return Lexicon(path, list(rows), states, truth, {s: prior[s] for s in states if prior}, costs)


def _drop_totals(
    path: Path, rows: dict[str, dict[str, float]], prior: dict[str, float], names: list[str]
) -> None:
    """Remove a row or column that adds up the others, with or without the prior and the costs."""
    for name in [name for name in rows if plain(name) in _TOTALS]:
        others = [row for other, row in rows.items() if other != name]
        if any(_adds_up(rows[name], each) for each in (others, [*others, prior])):
            log.warning("%s: left out the row '%s', which only adds up the others.", path, name)
            del rows[name]
    columns = {name: {message: row[name] for message, row in rows.items()} for name in names}
    for name in [name for name in names if plain(name) in _TOTALS]:
        others = [column for other, column in columns.items() if other != name]
        states = [columns[n] for n in names if n != name and plain(n) not in _COSTS]
        if any(_adds_up(columns[name], each) for each in (others, states)):
            log.warning("%s: left out the column '%s', which only adds up the others.", path, name)
            names.remove(name)


def _adds_up(total: dict[str, float], parts: Sequence[dict[str, float]]) -> bool:
    filled = (key for key, value in total.items() if value)
    return all(math.isclose(total[key], sum(part.get(key, 0) for part in parts)) for key in filled)


def _is_header(row: list[str], below: list[str]) -> bool:
    """Return whether a row has names after its first cell, with numbers under them."""
    names = _without_padding(row)[1:]
    numbers = [cell for cell in below[1:] if cell.strip() and _is_number(cell)]
    return bool(names and numbers) and len(row) >= len(_without_padding(below)) - 1


def _without_padding(cells: Sequence[str]) -> list[str]:
    filled = [place for place, cell in enumerate(cells) if cell.strip()]
    return [tidy(cell) for cell in cells[: max(filled, default=-1) + 1]]


def _refuse_repeats(path: Path, kind: str, names: Sequence[str]) -> None:
    if not all(names):
        raise UserError(f"{path}: a {kind} has no name.")
    if repeated := [name for name, count in Counter(map(tidy, names)).items() if count > 1]:
        raise UserError(f"{path} has the {kind} {format_list(repeated)} twice.")


def _numbers(place: str, cells: list[str], names: list[str], mark: str | None) -> dict[str, float]:
    is_prior = plain(cells[0]) in ("prior", "priors")
    if len(_without_padding(cells)) - 1 > len(names) or len(cells) - 1 < len(names) - is_prior:
        raise UserError(f"{place}: {len(cells) - 1} values, for {len(names)} columns.")
    numbers = {}
    for name, cell in zip(names, [*cells[1:], ""], strict=False):
        number = _WORDS.get(word := cell.strip().lower())
        number = read_number(word, mark, place) if number is None else number
        if number is None or not 0 <= number < math.inf:
            raise UserError(
                f"{place}: '{cell}' under {name} is not a number of 0 or more. "
                "The messages go in the first column, under one row of states."
            )
        numbers[name] = number
    return numbers


def _is_number(cell: str) -> bool:
    word = cell.strip().lower()
    return word in _WORDS or any(read_number(word, mark, "") is not None for mark in ".,")
