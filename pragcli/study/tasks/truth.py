"""Asks whether all of a caption is true of its photo, and which words are not."""

from collections.abc import Iterator, Sequence

from pragcli.core.errors import UserError
from pragcli.core.text import shown_words
from pragcli.run.directory import Facts
from pragcli.study.material import Material
from pragcli.study.questions import Question
from pragcli.study.task import Response, Task

_VERDICTS = {0: "true", 1: "false", 2: "unsure"}
_CHECK = "mark the word banana, and answer “No”"


def _questions(material: Material) -> Iterator[Question]:
    for _, trial, question in material.captioned():
        target = material.pictures.candidates(trial)[0]
        if question.caption:
            yield question.model_copy(update={"photos": (target.id,)})


def _row(question: Question, shown: Sequence[str], response: Response) -> Facts:
    words, marked = shown_words(question.caption), sorted(set(response.marked))
    if response.choice not in _VERDICTS or not set(marked) <= set(range(len(words))):
        raise UserError("Say whether the sentence is true.")
    verdict = _VERDICTS[response.choice]
    if verdict == "true" and marked:
        raise UserError("You marked words as not true. Unmark them, or answer “No”.")
    if verdict == "false" and not marked:
        raise UserError("First mark the words that are not true.")
    return {
        "image": shown[0],
        "verdict": verdict,
        "true": verdict == "true",
        "marked_words": [words[place].strip(" ,.;:!?") for place in marked],
        "marked_places": marked,
    }


TASK = Task(
    questions=_questions,
    photos=lambda question: question.photos,
    row=_row,
    check=lambda *_: (_CHECK, {"verdict": "false", "marked_words": ["banana"]}),
    feedback=lambda *_: "That was practice. One wrong detail makes a sentence not true.",
    metrics={"true": "true"},
    judges={
        "support": "verifier",
        "clip_score": "clip",
        "ref_clip_score": "clip",
        "chair_s": "objects",
    },
)
