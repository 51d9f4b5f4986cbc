"""The `study` command: its questions, its server, and its answers as a table."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from pragcli.core import limits
from pragcli.core.errors import UserError, one_of, within
from pragcli.data.tables import table_text
from pragcli.data.workspace import Workspace, plain_name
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
    """Serve a study until it is interrupted. Once it has begun, its questions stay as they are."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise UserError('A study needs the extra: in pragcap\'s folder, `pip install ".[study]"`.')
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
    """Write a study's answers, less those that were too hard, and count them."""
    rows = answer_rows(Workspace(run), name)
    export(Path(out), table_text(Path(out), rows), force)
    return len(rows)
