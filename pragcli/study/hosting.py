"""Serves a study of a run until it is interrupted. It needs the `study` extra."""

import socket
from collections import Counter
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from filelock import Timeout

from pragcli.core.errors import UserError, format_list
from pragcli.core.progress import log
from pragcli.data.workspace import Workspace
from pragcli.serving import guard, sockets
from pragcli.store.run import Facts
from pragcli.study import server
from pragcli.study.folder import ANSWERS, stored_secret, study_folder
from pragcli.study.material import Material
from pragcli.study.planning import load_or_save_plan
from pragcli.study.platforms import link_parameters
from pragcli.study.protocol import load_or_save_protocol
from pragcli.study.responses import ResponseStore

_SIDE = 640
_PICTURES_KEPT = 1000


class Address(NamedTuple):
    """Says where a study is served, and how raters reach it."""

    host: str
    port: int
    token: str | None
    public_url: str | None


def host_study(
    name: str,
    task: str,
    material: Material,
    options: Mapping[str, Any],
    address: Address,
    on_ready: Callable[[Facts], None],
) -> None:
    """Lock the study's folder, settle its questions and its protocol, and serve it."""
    workspace, token = material.workspace, address.token
    folder = study_folder(workspace.run, name)
    try:
        with (
            workspace.run.lock(f"studies/{name}", timeout=0),
            sockets.listen(address.host, address.port) as listener,
        ):
            plan = load_or_save_plan(folder, task, material)
            responses = ResponseStore(folder, plan, load_or_save_protocol(folder, options))
            _withdraw_missing(workspace, responses)
            if token is None and (address.public_url or not guard.is_loopback(address.host)):
                token = stored_secret(folder / "token")  # so that raters' links survive a restart

            @lru_cache(_PICTURES_KEPT)
            def jpeg(id_: str) -> bytes:
                return material.pictures.jpeg(workspace.items[id_], _SIDE)

            app = server.make_app(responses, jpeg, token, address.public_url)
            port = listener.getsockname()[1]
            query = [f"token={token}"] * bool(token) + link_parameters(responses.protocol.platform)
            url = _base_url(address, port) + "?" * bool(query) + "&".join(query)
            arms = Counter(f"{q.method or plan.task} on {q.trials}" for q in plan.questions)
            facts = {"url": url, "port": port, "arms": arms, "answers": str(folder / ANSWERS)}
            on_ready(facts | {"quota": responses.quota})
            sockets.serve(app, listener)
    except Timeout:
        raise UserError(f"The study '{name}' is being served already.") from None


def _withdraw_missing(workspace: Workspace, responses: ResponseStore) -> None:
    shown = {
        id_ for question in responses.plan.questions for id_ in responses.task.photos(question)
    }
    files = {id_: workspace.items[id_].image for id_ in shown & workspace.items.keys()}
    lost = {id_: file for id_, file in files.items() if file}
    lost = {id_: file for id_, file in lost.items() if not (workspace.photos / file).is_file()}
    if lost := lost | {id_: id_ for id_ in shown - files.keys()}:
        count = responses.withdraw(lost)
        fault = (
            f"{len(lost)} photos of the study are missing: {format_list(sorted(lost.values()))}."
        )
        if count == len(responses.plan.questions):
            raise UserError(f"{fault} If their folder has moved, run the prep command again.")
        log.warning("%s Their %d questions are left out until they are back.", fault, count)
    if not responses.quota:
        raise UserError("--practice leaves no question for a rater to answer.")


def _base_url(address: Address, port: int) -> str:
    if address.public_url:
        return address.public_url.rstrip("/") + "/"
    host = f"[{address.host}]" if ":" in address.host else address.host
    host = socket.gethostname() if address.host in ("", "0.0.0.0", "::") else host
    return f"http://{host}:{port}/"
