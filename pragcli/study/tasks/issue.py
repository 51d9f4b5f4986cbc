"""Asks a question that must be answered from a caption alone, with no photo."""

import re
from collections.abc import Iterator, Sequence

from pragcli.core.errors import UserError
from pragcli.core.text import tidy, words
from pragcli.run.directory import Facts
from pragcli.study.material import Material
from pragcli.study.questions import Question
from pragcli.study.task import Response, Task

_MOST_OPTIONS = 20


def _questions(material: Material) -> Iterator[Question]:
    for trial_set, trial, question in material.captioned():
        if trial.issue is None:
            continue
        options, asks = trial_set.issues[trial.issue], trial.issue[0].upper() + trial.issue[1:]
        is_question = trial.issue.endswith("?")
        if not is_question:
            topic = re.sub(r"^has ", "", trial.issue.replace("_", " "))
            asks = f"What does the sentence say about this: {topic}?"
        # A column of yes and no under a topic says only whether the topic applies to the photo.
        if len(options) > _MOST_OPTIONS or (not is_question and set(options) == {"yes", "no"}):
            options = []
        own = tuple(trial_set.answers.get(trial.id, ()) if options else ())
        yield question.model_copy(
            update={"asks": asks, "options": tuple(options), "right_options": own}
        )


def _row(question: Question, shown: Sequence[str], response: Response) -> Facts:
    if response.too_hard:
        answer = ""
    elif question.options and response.choice in range(len(question.options)):
        answer = question.options[response.choice or 0]
    elif question.options or not (answer := tidy(response.text)):
        raise UserError("Give an answer, or say that the sentence doesn't tell.")
    row = {"question": question.asks, "answer": answer, "addressed": bool(answer)}
    return row | {"right": answer in question.right_options if question.right_options else None}


def _check(question: Question, shown: Sequence[str], seed: int) -> tuple[str, Facts]:
    if not question.options:
        return "answer with the word banana", {"answer": "banana"}
    option = question.options[seed % len(question.options)]
    return f"answer “{' '.join(words(option.replace('_', ' ')))}”", {"answer": option}


TASK = Task(
    questions=_questions,
    photos=lambda question: (),
    row=_row,
    check=_check,
    feedback=lambda *_: "That was practice. Answer only from what the sentence says; don't guess.",
    metrics={"addressed": "addressed", "answered_rightly": "right"},
    judges={"issue_f1": "issue-words"},
)
