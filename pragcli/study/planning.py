"""Chooses a study's questions from a run, and keeps them fixed once it has begun."""

from collections.abc import Callable, Sequence
from pathlib import Path

from pragcli.core import limits
from pragcli.core.errors import UserError, one_of
from pragcli.core.progress import log
from pragcli.core.sequences import grouped, shuffled
from pragcli.data.pictures import Pictures
from pragcli.data.readers.results import read_results
from pragcli.data.readers.splits import split_named
from pragcli.data.tables import canonical_id
from pragcli.data.workspace import EACH_ALONE, Workspace
from pragcli.experiment.systems import System, decoded_systems, numbered
from pragcli.store.files import read_json, write_json
from pragcli.store.results import saved_results
from pragcli.store.run import CAPTIONS, refuse_newer
from pragcli.study.questions import JUSTIFY, Plan, Question
from pragcli.study.responses import ASKED, PLAN

_OTHER_BIRDS = 6


def plan_study(
    workspace: Workspace,
    task: str,
    files: Sequence[Path | str],
    trials: str | None,
    split: str | None,
    limit: int | None,
) -> Plan:
    """Return the questions that the run's present trials and captions give."""
    pictures = Pictures(workspace)
    if task == JUSTIFY:
        return Plan(
            task=task, questions=tuple(_justifications(workspace, pictures, trials, split, limit))
        )
    systems = _systems(workspace, files, trials, split)
    sources = {s.captions.name: s.captions.options | {"arm": s.name} for s in systems}
    return Plan(
        task=task,
        questions=tuple(_choices(workspace, pictures, systems, limit)),
        sources=sources,
        needs={system.captions.name: system.captions.manifest.stamp for system in systems},
    )


def load_or_save_plan(
    folder: Path, task: str, make_plan: Callable[[], Plan], specified: bool
) -> Plan:
    """Return the stored plan if the study has begun, or else make one and store it.

    `specified` says that the user chose files or trials, which must then match the stored plan.
    """
    path = folder / PLAN
    if not (folder / ASKED).exists():
        write_json(path, (plan := make_plan()).model_dump())
        return plan
    refuse_newer(path, stored := read_json(path))
    plan = Plan.model_validate(stored)
    questions = plan.questions
    try:
        questions = make_plan().questions if specified else questions
    except UserError as error:  # the study holds its own captions, whatever became of the run's
        log.warning("%s", error)
    if plan.task != task or questions != plan.questions:
        raise UserError(f"{folder} has begun with other questions. Start another with --name.")
    log.info("Going on with the questions that this study began with.")
    return plan


def _systems(
    workspace: Workspace, files: Sequence[Path | str], trials: str | None, split: str | None
) -> list[System]:
    """Return the sets of captions to compare: those of `files`, or else the run's own."""
    systems = []
    for file in map(Path, files):
        source = next(iter(read_results(file).values())).source
        if not source.startswith("captions/") or (captions := workspace.run.find(source)) is None:
            raise UserError(
                f"{file} was not decoded in {workspace.run.path}. Name its run with --run."
            )
        name = captions.options["method"] if file.name == CAPTIONS else file.stem
        systems.append(System(name, workspace.run.trusted(captions), file=file))
    systems = numbered(systems) or decoded_systems(workspace.run, saved_results(workspace.run)[0])
    split = split and split_named(split, "--split")
    trials = trials and one_of("--trials", trials, {system.trials[0] for system in systems})
    systems = [s for s in systems if s.trials[0] != EACH_ALONE and trials in (None, s.trials[0])]
    if not files and any(system.trials[1] == "test" for system in systems):
        split = split or "test"
    if not (systems := [system for system in systems if split in (None, system.trials[1])]):
        raise UserError("There are no captions of such trials to show. Run `pragcap decode` first.")
    return systems


def _choices(
    workspace: Workspace, pictures: Pictures, systems: Sequence[System], limit: int | None
) -> list[Question]:
    """Return a question for each system's caption of each trial that all systems share."""
    questions = []
    for (name, split), alike in grouped(systems, lambda system: system.trials).items():
        by_system = [system.said() for system in alike]
        everything = workspace.trial_set(name, split).trials
        trials = [t for t in everything if all(canonical_id(t.id) in each for each in by_system)]
        if not (trials := shuffled(trials, "limit")[:limit]):
            raise UserError(f"The captions of '{name}' have no trial in common.")
        shown = {trial.id: pictures.candidates(trial) for trial in trials}
        if any(len(items) > limits.STUDY_PHOTOS for items in shown.values()):
            raise UserError(f"A rater sees up to {limits.STUDY_PHOTOS} photos; '{name}' has more.")
        if workspace.kind.picture is None:
            raise UserError(f"A study shows photos or colours, and '{name}' has neither.")
        questions += [
            Question(
                trials=name,
                trial=trial.id,
                photos=tuple(item.id for item in shown[trial.id]),
                method=system.name,
                caption=captions[canonical_id(trial.id)],
            )
            for system, captions in zip(alike, by_system, strict=True)
            for trial in trials
        ]
    return questions


def _justifications(
    workspace: Workspace, pictures: Pictures, name: str | None, split: str | None, limit: int | None
) -> list[Question]:
    """Return questions that show a photo beside photos of its distractor species."""
    first = workspace.trial_set(name, split)
    sets = [
        a.options["split"] for a in workspace.run.all("trials") if a.options["name"] == first.name
    ]
    trials = [
        t for s in ([split] if split else sets) for t in workspace.trial_set(first.name, s).trials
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
