"""Says what a task is, and finds the tasks. Each is a module and a template in `tasks/`."""

import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module

from pydantic import Field

from pragcli.core import limits
from pragcli.core.records import Record
from pragcli.run.directory import Facts
from pragcli.study import tasks
from pragcli.study.material import Material
from pragcli.study.questions import Question


class Response(Record):
    """Holds what a rater's page can send. Each task reads the fields that its template fills."""

    choice: int | None = None
    marked: tuple[int, ...] = ()  # the places of words
    text: str = Field("", max_length=limits.ANSWER_CHARACTERS)
    too_hard: bool = False


@dataclass(frozen=True)
class Task:
    """Says everything about one kind of question.

    Attributes:
        questions: Makes a study's questions from a run's trials and captions.
        photos: Returns the photos that a question shows, in order.
        row: Turns a question, its photos as shown and a response into the fields of an answer,
            or raises `UserError` with a sentence for the rater.
        check: Returns an attention check's instruction, which replaces the caption, and the
            fields of the answer that follows it. It is given a question, its photos and a seed.
        feedback: Returns what a rater is told after a practice answer.
        metrics: The field of an answer that gives each metric. The first is the task's main one.
        judges: The model metrics that claim to measure the same, each with the part of a
            signature that names its model.
        shows_captions: Whether it compares methods' captions, or else collects sentences.
    """

    questions: Callable[[Material], Iterable[Question]]
    photos: Callable[[Question], Sequence[str]]
    row: Callable[[Question, Sequence[str], Response], Facts]
    check: Callable[[Question, Sequence[str], int], tuple[str, Facts]]
    feedback: Callable[[Question, Facts], str] = lambda *_: "That was practice."
    metrics: Mapping[str, str] = field(default_factory=dict)
    judges: Mapping[str, str] = field(default_factory=dict)
    shows_captions: bool = True


@cache
def all_tasks() -> dict[str, Task]:
    """Return every task, by the name of its module."""
    names = sorted(module.name for module in pkgutil.iter_modules(tasks.__path__))
    return {name: import_module(f"{tasks.__name__}.{name}").TASK for name in names}
