"""Reads a study's answers, from its own folder or from an exported table."""

from pathlib import Path
from typing import NamedTuple

from pragcli.core.errors import UserError
from pragcli.study.folder import ANSWERS, PLAN
from pragcli.study.raters import answers_with_exclusions
from pragcli.study.task import Task, all_tasks
from pragcli.tables.reading import Row, read_table

_REQUIRED = {name: (name,) for name in ("ticket", "rater")}
_OPTIONAL = ("trials", "trial", "method", "caption", "pair", "shown", "excluded")

Stimulus = tuple[str, str, str]  # a set of trials, a trial and a caption


class NothingToTally(UserError):
    """Says that a sound file has no answers yet, or none that give a metric."""


class Answer(NamedTuple):
    """Holds one person's judgement of one caption."""

    rater: str
    trials: str
    trial: str
    method: str
    caption: str
    pair: str
    outcomes: dict[str, bool]  # by metric
    is_excluded: bool

    @property
    def stimulus(self) -> Stimulus:
        """What was judged, whichever method wrote it."""
        return self.trials, self.trial, self.caption


def is_in_study(path: Path) -> bool:
    """Return whether the file is the one that a study's server writes."""
    return path.name == ANSWERS and path.with_name(PLAN).exists()


def holds_answers(path: Path) -> bool:
    """Return whether the file holds a study's answers rather than captions."""
    try:
        return is_in_study(path) or bool(read_table(path, _REQUIRED))
    except UserError:
        return False


def read_answers(path: Path) -> tuple[Task, list[Answer]]:
    """Return the task and each ticket's answer, or raise `UserError` if they give no metric."""
    if is_in_study(path):  # a kill may have torn its last line
        numbered = enumerate(answers_with_exclusions(path.parent), 1)
        rows = [Row(f"{path}, answer {number}", row) for number, row in numbered]
    else:
        fields = [field for task in all_tasks().values() for field in task.metrics.values()]
        rows = read_table(path, _REQUIRED, {name: (name,) for name in (*_OPTIONAL, *fields)})
    if not rows:
        raise NothingToTally(f"{path} holds no answers yet.")
    for task in all_tasks().values():
        if task.metrics and next(iter(task.metrics.values())) in rows[0].cells:
            by_ticket = {row.required("ticket"): row for row in rows}
            return task, [_answer(task, row) for row in by_ticket.values()]
    raise NothingToTally(
        f"{path} holds no choices or ratings. Justifications are for `pragcap build-justify`."
    )


def _answer(task: Task, row: Row) -> Answer:
    main, *_ = task.metrics.values()
    trial = row.text("trial") or row.text("ticket")
    shown = sorted(photo for cell in row.texts("shown") for photo in cell.split(" | "))
    return Answer(
        rater=row.required("rater"),
        trials=row.required("trials"),
        trial=trial,
        method=row.required("method"),
        caption=row.text("caption"),
        pair=row.text("pair") or " | ".join(shown) or trial,
        outcomes={m: row.flag(f) for m, f in task.metrics.items() if f == main or row.text(f)},
        is_excluded=row.flag("excluded", if_empty=False),
    )
