"""Serves a study of a run until it is interrupted. It needs the `study` extra."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from filelock import Timeout

from pragcli.core.errors import UserError, format_list
from pragcli.core.files import write_json
from pragcli.core.progress import log
from pragcli.run.directory import Facts
from pragcli.serving import sockets
from pragcli.study import server
from pragcli.study.address import Address, save_address
from pragcli.study.folder import ANSWERS, PLAN, PROTOCOL, has_begun, stored_plan, study_folder
from pragcli.study.material import Material
from pragcli.study.photos import StudyPhotos
from pragcli.study.planning import settled_plan
from pragcli.study.platforms import LINK_PARAMETERS
from pragcli.study.protocol import changed_protocol
from pragcli.study.responses import ResponseStore

_SIDE = 640
_PICTURES_KEPT = 1000


def host_study(
    name: str,
    task: str,
    material: Material,
    options: Mapping[str, Any],
    address: Address,
    token: str | None,
    on_ready: Callable[[Facts], None],
) -> None:
    """Lock the study's folder, settle its questions and its protocol, and serve it."""
    run = material.workspace.run
    folder = study_folder(run, name)
    try:
        with (
            run.lock(f"studies/{name}", timeout=0),
            sockets.listen(address.host, address.port) as listener,
        ):
            plan = settled_plan(folder, stored_plan(folder), task, material)
            responses = ResponseStore(folder, plan, changed_protocol(folder, options))
            if not responses.quota:
                raise UserError("`practice` leaves no question for a rater to answer.")
            photos = _photos(material, responses)
            # Nothing is stored before this, so a refused option is not remembered.
            write_json(folder / PROTOCOL, responses.protocol.model_dump())
            if not has_begun(folder):
                write_json(folder / PLAN, plan.model_dump())
            token = save_address(folder, address, token)
            app = server.make_app(responses, photos, token, address.public_url)
            port = listener.getsockname()[1]
            query = [f"token={token}"] * bool(token)
            query += LINK_PARAMETERS * bool(responses.protocol.platform)
            url = address.base_url(port) + "?" * bool(query) + "&".join(query)
            arms = Counter(f"{q.method or plan.task} on {q.trials}" for q in plan.questions)
            facts = {"url": url, "port": port, "arms": arms, "answers": str(folder / ANSWERS)}
            on_ready(facts | {"quota": responses.quota})
            sockets.serve(app, listener)
    except Timeout:
        raise UserError(f"The study '{name}' is being served already.") from None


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
