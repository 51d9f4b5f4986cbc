"""Defines the `study` command, which serves a study, shows its progress or exports its answers."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pragcli.core import limits
from pragcli.core.errors import UserError, output_suffix, within
from pragcli.core.files import export
from pragcli.items.workspace import Workspace, plain_name
from pragcli.run.directory import Facts, Run
from pragcli.serving import require_web_packages
from pragcli.study.export import answer_rows
from pragcli.study.folder import existing_study, stored_plan, study_folder
from pragcli.study.material import Material
from pragcli.study.protocol import checked_options, require_web_address
from pragcli.study.status import study_progress
from pragcli.study.task import all_tasks, task_name
from pragcli.tables.reading import table_text

_USUAL_DIFFERENCE = 10.0  # points


def serve_study(
    files: Sequence[Path | str] = (),
    *,
    run: Path | str | None = None,
    task: str | None = None,
    name: str | None = None,
    trials: str | None = None,
    split: str | None = None,
    limit: int | None = None,
    host: str | None = None,
    port: int | None = None,
    token: str | None = None,
    public_url: str | None = None,
    difference: float | None = None,
    on_ready: Callable[[Facts], None] = lambda _: None,
    **protocol: Any,
) -> None:
    """Serve a study until it is interrupted. Once it has begun, its questions stay as they are.

    What is left out stays as it was when the study was last served.

    Args:
        files: Files of captions from `decode` to compare. By default the run's own are used.
        run: The run directory. By default it is `PRAGCAP_RUN`, or else runs/default.
        task: What raters do: "choice", "truth", "issue" or "justify". At first it is "choice".
        name: The study's name. By default it is the task's.
        trials: The name of the set of trials to show.
        split: The split to show. By default it is test, or both val and test for "justify".
        limit: The most trials to show, as a random sample.
        host: The address to listen on. Any but loopback makes raters need a token.
        port: The port to listen on, or 0 for any free one.
        token: The secret in the raters' link. Off loopback, the default is a random one.
        public_url: The address under which a proxy serves the study. Raters then need a token.
        difference: The lead in points for which the number of answers needed is given, or 10.
        on_ready: Called once before serving, with the `url`, the number of questions in each of
            the `arms`, the path of the `answers`, and the answers `needed`.
        **protocol: The options that a study remembers, such as `quota`, `consent` and `checks`.

    Example:
        >>> serve_study(run="runs/birds", quota=50, on_ready=lambda study: print(study["url"]))
    """
    require_web_packages("study")
    from pragcli.study.address import changed_address
    from pragcli.study.hosting import host_study

    task = task and task_name(task)
    within("--port", port, 0, 65535)
    within("--limit", limit, 1, limits.COUNT)
    if token is not None and not (token.isascii() and token.isalnum()):
        raise UserError("--token takes letters and digits.")
    if public_url:
        require_web_address("--public-url", public_url)
    workspace, name = Workspace(run), plain_name(name or task or "choice")
    folder = study_folder(workspace.run, name)
    task = task or (plan.task if (plan := stored_plan(folder)) else "choice")
    if files and not all_tasks()[task].shows_captions:
        raise UserError(f"--task {task} shows no captions; leave out the files.")
    needed = _needed(task, difference)
    host_study(
        name,
        task,
        Material(workspace, files, trials, split, limit),
        checked_options(protocol),
        changed_address(folder, {"host": host, "port": port, "public_url": public_url}),
        token,
        lambda facts: on_ready(facts | needed),
    )


def study_status(
    *,
    run: Path | str | None = None,
    name: str = "choice",
    task: str | None = None,
    difference: float | None = None,
) -> Facts:
    """Return how far a study has come, for each method and each rater."""
    progress = study_progress(existing_study(Run(run), name, task and task_name(task)))
    return progress | _needed(progress["task"], difference)


def export_study(
    out: Path | str,
    *,
    run: Path | str | None = None,
    name: str = "justify",
    task: str | None = None,
    pseudonyms: bool = False,
    force: bool = False,
) -> int:
    """Write a study's answers as a table, without those that raters marked as too hard.

    Args:
        out: The CSV or JSONL file to write.
        run: The run directory. By default it is `PRAGCAP_RUN`, or else runs/default.
        name: The study's name.
        task: The task that the study must have, if any.
        pseudonyms: Whether to replace raters' names and ids.
        force: Whether to replace an existing `out`.

    Returns:
        The number of answers written.

    Example:
        >>> export_study("justifications.csv", run="runs/birds")
    """
    output_suffix(Path(out))
    workspace = Workspace(run)
    folder = existing_study(workspace.run, name, task and task_name(task))
    rows = answer_rows(workspace, folder, pseudonyms)
    export(Path(out), table_text(Path(out), rows), force)
    return len(rows)


def _needed(task: str, difference: float | None) -> Facts:
    within("--difference", difference, 1, 80)
    if not all_tasks()[task].metrics:
        if difference:
            raise UserError(f"--task {task} compares no methods; leave out --difference.")
        return {}
    from pragcli.metrics.ratings import answers_needed

    difference = difference or _USUAL_DIFFERENCE
    return {"needed": {"difference": difference, "answers": answers_needed(difference)}}
