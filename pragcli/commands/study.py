"""The `study` command: its questions, its server, and its answers as a table."""

import secrets
import socket
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

from filelock import Timeout

from pragcli.core import limits
from pragcli.core.errors import UserError, one_of, within
from pragcli.core.progress import log
from pragcli.core.sequences import grouped, shuffled
from pragcli.data.pictures import Pictures
from pragcli.data.readers.results import read_results
from pragcli.data.readers.splits import split_named
from pragcli.data.tables import canonical_id, table_text
from pragcli.data.workspace import EACH_ALONE, Workspace, plain_name
from pragcli.experiment.systems import System, decoded_systems, numbered
from pragcli.store.files import export, read_json, write_json, write_text
from pragcli.store.journal import read_journal
from pragcli.store.results import saved_results
from pragcli.store.run import CAPTIONS, Facts, refuse_newer
from pragcli.study.questions import CHOICE, JUSTIFY, Plan, Question
from pragcli.study.responses import ANSWERS, ASKED, PLAN, ResponseStore

_OTHER_BIRDS = 6
_SIDE = 640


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
    from pragcli.study import guard, server

    task = one_of("--task", task, (CHOICE, JUSTIFY))
    within("--port", port, 0, 65535)
    within("--quota", quota, 1, limits.COUNT)
    within("--limit", limit, 1, limits.COUNT)
    if token is not None and not (token.isascii() and token.isalnum()):
        raise UserError("--token takes letters and digits.")
    if files and task == JUSTIFY:
        raise UserError("--task justify shows no captions; leave out the files.")
    space, name = Workspace(run), plain_name(name or task)
    folder, pictures = space.run.path / "studies" / name, Pictures(space)

    def planned() -> Plan:
        if task == JUSTIFY:
            return Plan(
                task=task, questions=tuple(_justifications(space, pictures, trials, split, limit))
            )
        systems = _systems(space, files, trials, split)
        sources = {s.captions.name: s.captions.options | {"arm": s.name} for s in systems}
        return Plan(
            task=task,
            questions=tuple(_choices(space, pictures, systems, limit)),
            sources=sources,
            needs={system.captions.name: system.captions.manifest.stamp for system in systems},
        )

    items = space.items
    try:
        with space.run.lock(f"studies/{name}", timeout=0), server.listen(host, port) as listener:
            plan = _settled(folder, task, planned, any((files, trials, split, limit)))
            if gone := {id_ for question in plan.questions for id_ in question.photos} - set(items):
                raise UserError(f"The run no longer has {len(gone)} photos of the study '{name}'.")
            if token is None and not guard.is_loopback(host):
                token = _lasting_token(folder)
            app = server.make_app(
                ResponseStore(folder, plan, quota),
                lambda id_: pictures.jpeg(items[id_], _SIDE),
                token,
            )
            address = f"[{host}]" if ":" in host else host
            address = socket.gethostname() if host in ("", "0.0.0.0", "::") else address
            url = f"http://{address}:{listener.getsockname()[1]}/"
            url += f"?token={quote(token)}" if token else ""
            answers = str(folder / ANSWERS)
            arms = Counter(f"{q.method or task} on {q.trials}" for q in plan.questions)
            on_ready({"url": url, "arms": arms, "answers": answers})
            with suppress(KeyboardInterrupt):
                server.serve(app, listener)
    except Timeout:
        raise UserError(f"The study '{name}' is being served already.") from None


def export_study(
    out: Path | str, *, run: Path | str | None = None, name: str = JUSTIFY, force: bool = False
) -> int:
    """Write a study's answers, less those that were too hard, and count them."""
    space = Workspace(run)
    path = space.run.path / "studies" / plain_name(name) / ANSWERS
    if not (rows := [row for row in read_journal(path) if not row.pop("too_hard", False)]):
        raise UserError(f"There are no answers to export in {path}. Check --task and --name.")
    for row in rows:
        if item := space.items.get(row.get("image", "")):  # a file's name holds in any other run
            row |= {"image": item.image, "target": item.label}
    export(Path(out), table_text(Path(out), rows), force)
    return len(rows)


def _settled(folder: Path, task: str, planned: Callable[[], Plan], specified: bool) -> Plan:
    path = folder / PLAN
    if not (folder / ASKED).exists():
        write_json(path, (plan := planned()).model_dump())
        return plan
    refuse_newer(path, stored := read_json(path))
    plan = Plan.model_validate(stored)
    questions = plan.questions
    try:
        questions = planned().questions if specified else questions
    except UserError as error:  # the study holds its own captions, whatever became of the run's
        log.warning("%s", error)
    if plan.task != task or questions != plan.questions:
        raise UserError(f"{folder} has begun with other questions. Start another with --name.")
    log.info("Going on with the questions that this study began with.")
    return plan


def _lasting_token(folder: Path) -> str:
    """Kept, so that raters' links outlive a restart."""
    if not (path := folder / "token").exists():
        write_text(path, secrets.token_hex(16))
        path.chmod(0o600)
    return path.read_text("utf-8")


def _systems(
    space: Workspace, files: Sequence[Path | str], trials: str | None, split: str | None
) -> list[System]:
    systems = []
    for file in map(Path, files):
        source = next(iter(read_results(file).values())).source
        if not source.startswith("captions/") or (captions := space.run.find(source)) is None:
            raise UserError(f"{file} was not decoded in {space.run.path}. Name its run with --run.")
        name = captions.options["method"] if file.name == CAPTIONS else file.stem
        systems.append(System(name, space.run.trusted(captions), file=file))
    systems = numbered(systems) or decoded_systems(space.run, saved_results(space.run)[0])
    split = split and split_named(split, "--split")
    trials = trials and one_of("--trials", trials, {system.trials[0] for system in systems})
    systems = [s for s in systems if s.trials[0] != EACH_ALONE and trials in (None, s.trials[0])]
    if not files and any(system.trials[1] == "test" for system in systems):
        split = split or "test"
    if not (systems := [system for system in systems if split in (None, system.trials[1])]):
        raise UserError("There are no captions of such trials to show. Run `pragcap decode` first.")
    return systems


def _choices(
    space: Workspace, pictures: Pictures, systems: Sequence[System], limit: int | None
) -> list[Question]:
    questions = []
    for (name, split), alike in grouped(systems, lambda system: system.trials).items():
        said = [system.said() for system in alike]
        everything = space.trial_set(name, split).trials
        trials = [t for t in everything if all(canonical_id(t.id) in each for each in said)]
        if not (trials := shuffled(trials, "limit")[:limit]):
            raise UserError(f"The captions of '{name}' have no trial in common.")
        shown = {trial.id: pictures.candidates(trial) for trial in trials}
        if any(len(items) > limits.STUDY_PHOTOS for items in shown.values()):
            raise UserError(f"A rater sees up to {limits.STUDY_PHOTOS} photos; '{name}' has more.")
        if not all(items[0].image or items[0].color for items in shown.values()):
            raise UserError(f"A study shows photos or colours, and '{name}' has neither.")
        questions += [
            Question(
                trials=name,
                trial=trial.id,
                photos=tuple(item.id for item in shown[trial.id]),
                method=system.name,
                caption=captions[canonical_id(trial.id)],
            )
            for system, captions in zip(alike, said, strict=True)
            for trial in trials
        ]
    return questions


def _justifications(
    space: Workspace, pictures: Pictures, name: str | None, split: str | None, limit: int | None
) -> list[Question]:
    first = space.trial_set(name, split)
    sets = [a.options["split"] for a in space.run.all("trials") if a.options["name"] == first.name]
    trials = [
        t for s in ([split] if split else sets) for t in space.trial_set(first.name, s).trials
    ]
    if not all(trial.contrasts_classes for trial in trials):
        raise UserError("--task justify needs trials between species, from `build-justify`.")
    questions = []
    for trial in shuffled(sorted(trials, key=lambda trial: trial.id), "limit")[:limit]:
        for species in (str(distractor.label) for distractor in trial.distractors):
            others = pictures.of_class(species, _OTHER_BIRDS, trial.id)
            photos = (trial.target.item, *(item.id for item in others))
            questions.append(
                Question(trials=first.name, trial=trial.id, photos=photos, distractor=species)
            )
    return questions
