"""Summarizes the answers of a forced-choice study, as in the paper's table 2."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scipy import stats

from pragcli.core.errors import UserError
from pragcli.core.sequences import grouped
from pragcli.data.tables import Columns, Row, read_table
from pragcli.store.files import read_json
from pragcli.store.journal import read_journal
from pragcli.study.responses import ANSWERS, PLAN

_COLUMNS = {name: (name,) for name in ("ticket", "rater", "trials", "method", "correct")}
_TRUTH = {"true": True, "1": True, "false": False, "0": False}


def holds_answers(path: Path) -> bool:
    """Return whether the file holds a study's answers rather than captions."""
    try:
        return bool(_read(path, {name: (name,) for name in ("ticket", "rater")}))
    except UserError:
        return path.name == ANSWERS and path.with_name(PLAN).exists()


def _read(path: Path, columns: Columns) -> list[Row]:
    if path.name == ANSWERS and path.with_name(PLAN).exists():  # a kill may have torn its last line
        return [Row(f"{path}, answer {n}", row) for n, row in enumerate(read_journal(path), 1)]
    return read_table(path, columns)


def tally(path: Path) -> dict[str, Any]:
    """Return how often people picked the target, overall and for each method on each set."""
    if not (read := _read(path, _COLUMNS)) or "justification" in read[0].cells:
        raise UserError(f"{path} holds no choices. Justifications are for `build-justify`.")
    plan = read_json(path.with_name(PLAN)) if path.with_name(PLAN).exists() else {}
    rows = list({row.required("ticket"): row for row in read}.values())
    cells = grouped(rows, lambda row: (row.required("trials"), row.required("method")))
    raters = len({row.required("rater") for row in rows})
    return _accuracy(rows) | {
        "signature": f"listener:study|raters:{raters}|interval:wilson",
        "needs": plan.get("needs", {}),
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
