"""Asks which of a trial's photos a caption means."""

import secrets
from collections.abc import Iterator, Sequence

from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.core.sequences import shuffled
from pragcli.run.directory import Facts
from pragcli.study.material import Material
from pragcli.study.questions import Question
from pragcli.study.task import Response, Task


def _questions(material: Material) -> Iterator[Question]:
    for trial_set, trial, question in material.captioned():
        if len(trial.candidates) > limits.STUDY_PHOTOS:
            raise UserError(
                f"A rater sees up to {limits.STUDY_PHOTOS} photos; '{trial_set.name}' has more."
            )
        if trial.distractors:
            photos = tuple(item.id for item in material.pictures.candidates(trial))
            yield question.model_copy(update={"photos": photos})


def _row(question: Question, shown: Sequence[str], response: Response) -> Facts:
    if response.choice is None or not 0 <= response.choice < len(shown):
        raise UserError("Pick one of the photos.")
    picked = shown[response.choice]
    return {"shown": list(shown), "picked": picked, "correct": picked == question.photos[0]}


def _check(question: Question, shown: Sequence[str], seed: int) -> tuple[str, Facts]:
    place = seed % len(shown)
    return f"choose picture {(place + 1) % 10}", {"picked": shown[place]}


def _feedback(question: Question, row: Facts) -> str:
    if row["correct"]:
        return "That was practice, and you chose the picture that was meant."
    meant = (row["shown"].index(question.photos[0]) + 1) % 10
    return f"That was practice. Picture {meant} was meant. When unsure, give your best guess."


TASK = Task(
    questions=_questions,
    photos=lambda question: shuffled(question.photos, secrets.token_hex()),
    row=_row,
    check=_check,
    feedback=_feedback,
    metrics={"accuracy": "correct"},
    judges={"accuracy": "listener"},
)
