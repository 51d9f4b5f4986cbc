"""Keeps results.json, which holds the scores that a user has saved in a run, by row name."""

from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.store.files import read_json, write_json
from pragcli.store.run import Facts, Run

RESULTS = "results.json"


def save_result(run: Run, row: str, scores: Facts) -> None:
    """Save the scores as a row, replacing any row of that name."""
    with run.lock(RESULTS):
        rows = _read(run)
        if row in rows and rows[row].get("captions") != scores.get("captions"):
            log.warning("The row '%s' was of other captions, and is replaced.", row)
        write_json(run.path / RESULTS, rows | {row: scores})


def saved_results(run: Run) -> tuple[dict[str, Facts], list[str]]:
    """Return the current rows, and the names of those whose inputs have since changed."""

    def is_current(name: str, stamp: str) -> bool:
        found = run.find(name)
        return found is not None and found.manifest.stamp == stamp and not run.fault(found)

    rows = _read(run)
    current = {
        row: scores
        for row, scores in rows.items()
        if all(is_current(*need) for need in scores.get("needs", {}).items())
    }
    return current, [row for row in rows if row not in current]


def _read(run: Run) -> dict[str, Facts]:
    rows = read_json(path) if (path := run.path / RESULTS).exists() else {}
    if not isinstance(rows, dict) or not all(
        isinstance(row, dict) and {"n", "metrics", "signature"} <= row.keys()
        for row in rows.values()
    ):
        raise UserError(f"{path} is not the file that `score --save-as` keeps. Rename it.")
    return rows
