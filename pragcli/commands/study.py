"""Defines the `study` command, which serves a study or exports its answers."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from pragcli.core import limits
from pragcli.core.errors import UserError, one_of, within
from pragcli.data.tables import table_text
from pragcli.data.workspace import Workspace, plain_name
from pragcli.serving import require_web_packages
from pragcli.store.files import export
from pragcli.store.run import Facts
from pragcli.study.export import answer_rows
from pragcli.study.planning import load_or_save_plan, plan_study
from pragcli.study.questions import CHOICE, JUSTIFY


def serve_study(
    files: Sequence[Path | str] = (),
    *,
    run: Path | str | None = None,
    task: str = CHOICE,
    name: str | None = None,
    trials: str | None = None,
    split: str | None = None,
    limit: int | None = None,
    quota: int | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    on_ready: Callable[[Facts], None] = lambda _: None,
) -> None:
    """Serve a study until it is interrupted. Once it has begun, its questions stay as they are.

    Args:
        files: Files of captions from `decode` to compare. By default the run's own are used.
        run: The run directory. By default it is `PRAGCAP_RUN`, or else runs/default.
        task: "choice" to pick a caption's photo, or "justify" to write what sets a bird apart.
        name: The study's name. By default it is the task's.
        trials: The name of the set of trials to show.
        split: The split to show. By default it is test, or both val and test for "justify".
        limit: The most trials to show, as a random sample.
        quota: The most questions for each rater.
        host: The address to listen on. Any but loopback makes raters need a token.
        port: The port to listen on, or 0 for any free one.
        token: The secret in the raters' link. Off loopback, the default is a random one.
        on_ready: Called once before serving, with the `url`, the number of questions in each of
            the `arms`, and the path of the `answers`.

    Example:
        >>> serve_study(run="runs/birds", quota=50, on_ready=lambda study: print(study["url"]))
    """
    require_web_packages("study")
    from pragcli.study.hosting import host_study

    task = one_of("--task", task, (CHOICE, JUSTIFY))
    within("--port", port, 0, 65535)
    within("--quota", quota, 1, limits.COUNT)
    within("--limit", limit, 1, limits.COUNT)
    if token is not None and not (token.isascii() and token.isalnum()):
        raise UserError("--token takes letters and digits.")
    if files and task == JUSTIFY:
        raise UserError("--task justify shows no captions; leave out the files.")
    workspace, name = Workspace(run), plain_name(name or task)
    choose_plan = partial(
        load_or_save_plan,
        task=task,
        make_plan=partial(plan_study, workspace, task, files, trials, split, limit),
        specified=any((files, trials, split, limit)),
    )
    host_study(
        workspace,
        name,
        choose_plan,
        quota=quota,
        host=host,
        port=port,
        token=token,
        on_ready=on_ready,
    )


def export_study(
    out: Path | str, *, run: Path | str | None = None, name: str = JUSTIFY, force: bool = False
) -> int:
    """Write a study's answers as a table, without those that raters marked as too hard.

    Args:
        out: The CSV or JSONL file to write.
        run: The run directory. By default it is `PRAGCAP_RUN`, or else runs/default.
        name: The study's name.
        force: Whether to replace an existing `out`.

    Returns:
        The number of answers written.

    Example:
        >>> export_study("justifications.csv", run="runs/birds")
    """
    rows = answer_rows(Workspace(run), name)
    export(Path(out), table_text(Path(out), rows), force)
    return len(rows)
