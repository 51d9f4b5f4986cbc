"""Serves a study of a run until it is interrupted. It needs the `study` extra."""

import secrets
import socket
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from filelock import Timeout

from pragcli.core.errors import UserError
from pragcli.data.pictures import Pictures
from pragcli.data.workspace import Workspace
from pragcli.serving import guard, sockets
from pragcli.store.files import write_text
from pragcli.store.run import Facts
from pragcli.study import server
from pragcli.study.questions import Plan
from pragcli.study.responses import ANSWERS, ResponseStore

_SIDE = 640


def host_study(
    workspace: Workspace,
    name: str,
    choose_plan: Callable[[Path], Plan],
    *,
    quota: int | None,
    host: str,
    port: int,
    token: str | None,
    on_ready: Callable[[Facts], None],
) -> None:
    """Lock the study's folder, get its plan from `choose_plan`, and serve it."""
    folder, pictures = workspace.run.path / "studies" / name, Pictures(workspace)
    items = workspace.items
    try:
        with (
            workspace.run.lock(f"studies/{name}", timeout=0),
            sockets.listen(host, port) as listener,
        ):
            plan = choose_plan(folder)
            if gone := {id_ for question in plan.questions for id_ in question.photos} - set(items):
                raise UserError(f"The run no longer has {len(gone)} photos of the study '{name}'.")
            if token is None and not guard.is_loopback(host):
                token = _stored_token(folder)
            app = server.make_app(
                ResponseStore(folder, plan, quota),
                lambda id_: pictures.jpeg(items[id_], _SIDE),
                token,
            )
            url = _url(host, listener.getsockname()[1], token)
            answers = str(folder / ANSWERS)
            arms = Counter(f"{q.method or plan.task} on {q.trials}" for q in plan.questions)
            on_ready({"url": url, "arms": arms, "answers": answers})
            sockets.serve(app, listener)
    except Timeout:
        raise UserError(f"The study '{name}' is being served already.") from None


def _url(host: str, port: int, token: str | None) -> str:
    address = f"[{host}]" if ":" in host else host
    address = socket.gethostname() if host in ("", "0.0.0.0", "::") else address
    return f"http://{address}:{port}/" + (f"?token={quote(token)}" if token else "")


def _stored_token(folder: Path) -> str:
    """Return the study's token, which is stored so that raters' links survive a restart."""
    if not (path := folder / "token").exists():
        write_text(path, secrets.token_hex(16))
        path.chmod(0o600)
    return path.read_text("utf-8")
