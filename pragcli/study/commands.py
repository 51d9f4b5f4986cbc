"""Serves a study, shows its progress, or exports its answers."""

import hmac
from collections.abc import Callable
from pathlib import Path

from pragcli.core.errors import UserError, format_list, output_suffix
from pragcli.core.files import export
from pragcli.core.sequences import grouped
from pragcli.items.workspace import Workspace
from pragcli.options.resolving import GIVEN
from pragcli.run.directory import Facts
from pragcli.study.folder import ANSWERS, PLAN, stored_plan, stored_secret, study_folder
from pragcli.study.options import StudyOptions
from pragcli.study.questions import Plan
from pragcli.study.raters import answers_with_exclusions, median_seconds, rater_summaries
from pragcli.study.task import all_tasks
from pragcli.tables.reading import table_text

# The options that are read when nothing is served, beside those that find the study.
_READ_WITH = {"out": {"pseudonyms", "force"}, "status": {"difference"}}
_ALWAYS_READ = {"task", "name", "run", "token"}


def serve_study(options: StudyOptions, on_ready: Callable[[Facts], None]) -> None:
    """Serve a study until it is interrupted. Once it has begun, its questions stay as they are.

    `on_ready` is called once before serving, with the address and the numbers of questions.
    """
    from pragcli.study.hosting import host_study  # the web server is slow to import

    if ignored := _flags(options) & _READ_WITH["out"]:
        raise UserError(f"`{min(ignored)}` is for an export. Name its file with `out`.")
    if options.files and not all_tasks()[options.task].shows_captions:
        raise UserError(f"`task` {options.task} shows no captions; leave out the files.")
    needed = _needed(options)
    host_study(options, lambda facts: on_ready(facts | needed))


def study_status(options: StudyOptions) -> Facts:
    """Return the counts and times of each method on each set, and of each rater."""
    folder, plan = _existing_study(options, "status")
    rows = answers_with_exclusions(folder)
    answers = grouped(rows, lambda row: plan.arm(row.get("method", ""), row["trials"]))
    arms = {}
    for arm, count in plan.arms().items():
        given = answers.get(arm, [])
        kept = [row for row in given if not row.get("excluded")]
        arms[arm] = {
            "questions": count,
            "answered": len({(row["trial"], row.get("distractor")) for row in kept}),
            "answers": len(kept),
            "excluded": len(given) - len(kept),
            "median_seconds": median_seconds(kept),
        }
    return {"task": plan.task, "arms": arms, "raters": rater_summaries(folder)} | _needed(options)


def export_study(options: StudyOptions, out: Path) -> int:
    """Write a study's answers as a table, less those marked as too hard, and count them."""
    output_suffix(out)
    folder, _ = _existing_study(options, "out")
    if not (rows := [r for r in answers_with_exclusions(folder) if not r.pop("too_hard", False)]):
        raise UserError(f"There are no answers to export in {folder / ANSWERS}.")
    items = Workspace(options.run).items
    # Without a secret key, anyone could test a guess at an id. One key serves a run's studies.
    key = stored_secret(folder.parent / "pseudonym.key").encode() if options.pseudonyms else b""
    for row in rows:
        if item := items.get(row.get("image", "")):
            # A file's name holds in any other run.
            row |= {"image": item.image or item.id, "target": item.label}
        if options.pseudonyms:
            row["rater"] = "rater-" + hmac.digest(key, row["rater"].encode(), "sha256").hex()[:12]
    export(out, table_text(out, rows), options.force)
    return len(rows)


def _flags(options: StudyOptions) -> set[str]:
    """Return the options of this call. A config file may hold those of the study's other uses."""
    return {name for name, source in options.sources.items() if source == GIVEN}


def _existing_study(options: StudyOptions, mode: str) -> tuple[Path, Plan]:
    """Return the folder and the plan of a study that `out` or `status` reads."""
    if ignored := _flags(options) - {mode, *_READ_WITH[mode], *_ALWAYS_READ}:
        raise UserError(f"With `{mode}`, `{min(ignored)}` would be ignored. Leave one of them out.")
    name, folder = options.name, study_folder(options)
    if (plan := stored_plan(folder)) is None:
        known = format_list(each.parent.name for each in folder.parent.glob(f"*/{PLAN}")) or "none"
        raise UserError(
            f"{options.run} has no study '{name}', but {known}. Check `task` and `name`."
        )
    if plan.task != options.task:
        raise UserError(f"The study '{name}' has the task {plan.task}. Leave out `task`.")
    return folder, plan


def _needed(options: StudyOptions) -> Facts:
    if not all_tasks()[options.task].metrics:
        if "difference" in _flags(options):
            raise UserError(f"`task` {options.task} compares no methods; leave out `difference`.")
        return {}
    from pragcli.metrics.ratings import answers_needed

    difference = float(options.difference)
    return {"needed": {"difference": difference, "answers": answers_needed(difference)}}
