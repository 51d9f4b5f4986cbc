"""The answers of a forced-choice study as the paper's table 2."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scipy import stats

from pragcli.common.errors import UserError
from pragcli.common.sequences import grouped
from pragcli.store.files import read_text
from pragcli.store.journal import read_journal
from pragcli.store.tables import Row, read_table
from pragcli.study.ledger import ANSWERS

_COLUMNS = {name: (name,) for name in ("ticket", "rater", "trials", "method", "correct")}
_TRUTH = {"true": True, "1": True, "false": False, "0": False}


def holds_answers(path: Path) -> bool:
    """By the first three columns, which every study and export has."""
    return bool(re.search(r"(?im)^\W*ticket\b.{1,30}\brater\b.*\btrials\b", read_text(path)[:2000]))


def tally(path: Path) -> dict[str, Any]:
    """How often people picked the target: in all, and for each method on each set."""
    if path.name == ANSWERS:  # the study's own file, whose last line a kill may have torn
        read = [Row(f"{path}, answer {n}", row) for n, row in enumerate(read_journal(path), 1)]
    else:
        read = read_table(path, _COLUMNS)
    if not read or "justification" in read[0].cells:
        raise UserError(f"{path} holds no choices. Justifications are for `build-justify`.")
    rows = list({row.required("ticket"): row for row in read}.values())
    cells = grouped(rows, lambda row: (row.required("trials"), row.required("method")))
    raters = len({row.required("rater") for row in rows})
    return _accuracy(rows) | {
        "signature": f"listener:study|raters:{raters}|interval:wilson",
        "groups": {
            f"{method} on {name}": _accuracy(cells[name, method]) for name, method in sorted(cells)
        },
    }


def _accuracy(rows: Sequence[Row]) -> dict[str, Any]:
    if odd := [row for row in rows if row.text("correct").lower() not in _TRUTH]:
        raise UserError(f"{odd[0].place}: 'correct' must be true or false.")
    right = sum(_TRUTH[row.text("correct").lower()] for row in rows)
    share = right / len(rows)
    low, high = stats.binomtest(right, len(rows)).proportion_ci(method="wilson")
    error = (share * (1 - share) / max(1, len(rows) - 1)) ** 0.5
    figure = {"value": share, "sem": error, "low": low, "high": high}
    accuracy = {part: round(100 * float(value), 4) for part, value in figure.items()}
    return {"n": len(rows), "metrics": {"accuracy": accuracy}}
