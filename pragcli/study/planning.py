"""Chooses a study's questions from a run, and keeps them fixed once it has begun."""

from pathlib import Path

from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.study.folder import has_begun, stored_plan
from pragcli.study.material import Material
from pragcli.study.questions import Plan
from pragcli.study.task import all_tasks


def _new_plan(material: Material) -> Plan:
    """Return the questions that the run's present trials and captions give."""
    record = all_tasks()[task := material.options.task]
    if not (questions := tuple(record.questions(material))):
        raise UserError(
            f"There are no captions of trials that suit `task` {task}. Run `pragcap decode` first."
        )
    shown = {question.trials for question in questions} if record.shows_captions else set()
    systems = [system for system in material.systems if system.trials[0] in shown] if shown else []
    return Plan(
        task=task,
        questions=questions,
        sources={s.captions.name: s.captions.options | {"arm": s.name} for s in systems},
        needs={system.captions.name: system.captions.manifest.stamp for system in systems},
        is_chosen=material.is_chosen,
    )


def settled_plan(folder: Path, material: Material) -> Plan:
    """Return the plan to serve. Until the study has begun, the user may choose anew.

    After that, files or trials that the user chose must match the stored plan.
    """
    task = material.options.task
    if (stored := stored_plan(folder)) is None:
        return _new_plan(material)
    keeps_choice = stored.is_chosen and stored.task == task and not material.is_chosen
    if not (has_begun(folder) or keeps_choice):
        return _new_plan(material)
    questions = stored.questions
    try:
        if material.is_chosen:
            questions = _new_plan(material).questions
    except UserError as error:  # the study holds its own captions, whatever became of the run's
        log.warning("%s", error)
    if stored.task != task or questions != stored.questions:
        raise UserError(f"{folder} has begun with other questions. Start another with `name`.")
    log.info("Going on with the questions that this study began with.")
    return stored
