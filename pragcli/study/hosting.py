"""Serves a study of a run until it is interrupted."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from socket import gethostname

from filelock import Timeout

from pragcli.core.errors import UserError, format_list
from pragcli.core.files import write_json
from pragcli.core.progress import log
from pragcli.run.directory import Facts
from pragcli.serving import sockets
from pragcli.serving.guard import is_loopback
from pragcli.study import server
from pragcli.study.folder import (
    ANSWERS,
    PLAN,
    TOKEN,
    has_begun,
    stored_secret,
    study_folder,
    write_secret,
)
from pragcli.study.material import Material
from pragcli.study.options import Protocol, StudyOptions
from pragcli.study.photos import StudyPhotos
from pragcli.study.planning import settled_plan
from pragcli.study.platforms import LINK_PARAMETERS
from pragcli.study.protocol import check_protocol, save_protocol
from pragcli.study.responses import ResponseStore

_SIDE = 640
_PICTURES_KEPT = 1000


def host_study(options: StudyOptions, on_ready: Callable[[Facts], None]) -> None:
    """Lock the study's folder, settle its questions and its protocol, and serve it."""
    material, folder, protocol = Material(options), study_folder(options), options.part(Protocol)
    try:
        with (
            material.workspace.run.lock(f"studies/{options.name}", timeout=0),
            sockets.listen(options.host, options.port) as listener,
        ):
            plan = settled_plan(folder, material)
            check_protocol(folder, protocol)
            responses = ResponseStore(folder, plan, protocol)
            if not responses.quota:
                raise UserError("`practice` leaves no question for a rater to answer.")
            photos = _photos(material, responses)
            # Nothing is stored before this, so a refused option is not remembered.
            save_protocol(folder, protocol)
            if not has_begun(folder):
                write_json(folder / PLAN, plan.model_dump())
            token, port = _lasting_token(folder / TOKEN, options), listener.getsockname()[1]
            app = server.make_app(responses, photos, token)
            facts = {"url": _link(protocol, port, token), "port": port, "arms": plan.arms()}
            on_ready(facts | {"answers": str(folder / ANSWERS), "quota": responses.quota})
            sockets.serve(app, listener)
    except Timeout:
        raise UserError(f"The study '{options.name}' is being served already.") from None


def _lasting_token(path: Path, options: StudyOptions) -> str | None:
    """Store any new token, and return the one that raters need, if any."""
    if options.token:
        write_secret(path, options.token)
    is_public = options.public_url or not is_loopback(options.host)
    return stored_secret(path) if is_public or path.exists() else None


def _link(protocol: Protocol, port: int, token: str | None) -> str:
    """Return the address for raters, given the port that the server really has."""
    host = f"[{protocol.host}]" if ":" in protocol.host else protocol.host
    host = gethostname() if protocol.host in ("", "0.0.0.0", "::") else host
    url = (protocol.public_url or f"http://{host}:{port}").rstrip("/") + "/"
    query = [f"token={token}"] if token else []
    query += LINK_PARAMETERS if protocol.platform else []
    return f"{url}?{'&'.join(query)}" if query else url


def _photos(material: Material, responses: ResponseStore) -> StudyPhotos:
    """Return the study's photos, and name those that are missing."""
    workspace, items = material.workspace, material.workspace.items

    @lru_cache(_PICTURES_KEPT)
    def jpeg(id_: str) -> bytes:
        if id_ not in items:
            raise UserError(f"The run has no photo '{id_}'.")
        return material.pictures.jpeg(items[id_], _SIDE)

    def is_present(id_: str) -> bool:
        if (item := items.get(id_)) is None:
            return False
        return not item.image or os.access(workspace.photos / item.image, os.R_OK)

    if (photos := StudyPhotos(responses, jpeg, is_present)).lost:
        names = sorted(items[id_].image if id_ in items else id_ for id_ in photos.lost)
        fault = f"{len(names)} photos of the study are missing: {format_list(names)}."
        if photos.is_paused:
            raise UserError(f"{fault} If their folder has moved, run the prep command again.")
        log.warning("%s Their questions are left out until they are back.", fault)
    return photos
