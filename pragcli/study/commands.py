"""Serves a study, shows its progress, or exports its answers."""

import hmac
from collections.abc import Callable
from pathlib import Path

from pragcli.core.errors import UserError, output_suffix
from pragcli.core.files import export
from pragcli.core.sequences import grouped
from pragcli.items.workspace import Workspace, plain_name
from pragcli.run.directory import Facts, Run
from pragcli.study.folder import (
    ANSWERS,
    existing_study,
    read_plan,
    stored_plan,
    stored_secret,
    study_folder,
)
from pragcli.study.material import Material
from pragcli.study.options import RaterOptions, StudyOptions
from pragcli.study.protocol import checked_options, require_web_address
from pragcli.study.raters import answers_with_exclusions, median_seconds, rater_summaries
from pragcli.study.task import all_tasks, task_name
from pragcli.tables.reading import table_text

_USUAL_DIFFERENCE = 10.0  # points


def serve_study(options: StudyOptions, on_ready: Callable[[Facts], None]) -> None:
    """Serve a study until it is interrupted. Once it has begun, its questions stay as they are.

    What is left out stays as it was when the study was last served.
    `on_ready` is called once before serving, with the address and the numbers of questions.
    """
    from pragcli.study.address import changed_address
    from pragcli.study.hosting import host_study  # the web server is slow to import

    if options.public_url:
        require_web_address("`public_url`", options.public_url)
    workspace, name = Workspace(options.run), plain_name(options.study_name)
    folder = study_folder(workspace.run, name)
    task = task_name(options.task or (plan.task if (plan := stored_plan(folder)) else "choice"))
    if options.files and not all_tasks()[task].shows_captions:
        raise UserError(f"`task` {task} shows no captions; leave out the files.")
    needed = _needed(task, options.difference)
    address = {"host": options.host, "port": options.port, "public_url": options.public_url}
    host_study(
        name,
        task,
        Material(workspace, options.files, options.trials, options.split, options.limit),
        checked_options(dict(options.part(RaterOptions))),
        changed_address(folder, address),
        options.token,
        lambda facts: on_ready(facts | needed),
    )


def study_status(options: StudyOptions) -> Facts:
    """Return how far a study has come, for each method and each rater."""
    progress = study_progress(_existing(options))
    return progress | _needed(progress["task"], options.difference)


def export_study(options: StudyOptions, out: Path) -> int:
    """Write a study's answers as a table, less those marked as too hard, and count them."""
    output_suffix(out)
    rows = answer_rows(Workspace(options.run), _existing(options), options.pseudonyms)
    export(out, table_text(out, rows), options.force)
    return len(rows)


def _existing(options: StudyOptions) -> Path:
    task = options.task and task_name(options.task)
    return existing_study(Run(options.run), options.study_name, task)


def _needed(task: str, difference: float | None) -> Facts:
    if not all_tasks()[task].metrics:
        if difference:
            raise UserError(f"`task` {task} compares no methods; leave out `difference`.")
        return {}
    from pragcli.metrics.ratings import answers_needed

    difference = difference or _USUAL_DIFFERENCE
    return {"needed": {"difference": difference, "answers": answers_needed(difference)}}


def answer_rows(workspace: Workspace, folder: Path, pseudonyms: bool) -> list[Facts]:
    """Return the answers, without those that a rater marked as too hard."""
    if not (rows := [r for r in answers_with_exclusions(folder) if not r.pop("too_hard", False)]):
        raise UserError(f"There are no answers to export in {folder / ANSWERS}.")
    # Without a secret key, anyone could test a guess at an id. One key serves a run's studies.
    key = stored_secret(folder.parent / "pseudonym.key").encode() if pseudonyms else b""
    for row in rows:
        if item := workspace.items.get(row.get("image", "")):
            # A file's name holds in any other run.
            row |= {"image": item.image or item.id, "target": item.label}
        if pseudonyms:
            row["rater"] = "rater-" + hmac.digest(key, row["rater"].encode(), "sha256").hex()[:12]
    return rows


def study_progress(folder: Path) -> Facts:
    """Return the counts and times of each method on each set, and of each rater."""
    plan, rows = read_plan(folder), answers_with_exclusions(folder)
    answers = grouped(rows, lambda row: (row.get("method", ""), row["trials"]))
    arms = {}
    for (method, trials), questions in grouped(
        plan.questions, lambda q: (q.method, q.trials)
    ).items():
        given = answers.get((method, trials), [])
        kept = [row for row in given if not row.get("excluded")]
        arms[f"{method or plan.task} on {trials}"] = {
            "questions": len(questions),
            "answered": len({(row["trial"], row.get("distractor")) for row in kept}),
            "answers": len(kept),
            "excluded": len(given) - len(kept),
            "median_seconds": median_seconds(kept),
        }
    return {"task": plan.task, "arms": arms, "raters": rater_summaries(folder)}
