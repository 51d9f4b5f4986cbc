"""Asks for a sentence that sets a bird apart from another species."""

from collections.abc import Iterator, Sequence

from pragcli.core.errors import UserError
from pragcli.core.sequences import shuffled
from pragcli.core.text import tidy
from pragcli.run.directory import Facts
from pragcli.study.material import Material
from pragcli.study.questions import Question
from pragcli.study.task import Response, Task

_OTHER_BIRDS = 6


def _questions(material: Material) -> Iterator[Question]:
    workspace, options, split = material.workspace, material.options, material.options.split
    name = workspace.trial_set(options.trials, split).name
    made = [a.options["split"] for a in workspace.run.all("trials") if a.options["name"] == name]
    trials = [t for s in ([split] if split else made) for t in workspace.trial_set(name, s).trials]
    if not all(trial.contrasts_classes for trial in trials):
        raise UserError("`task` justify needs the trials of `pragcap build-justify`.")
    for trial in shuffled(sorted(trials, key=lambda trial: trial.id), "limit")[: options.limit]:
        for species in (str(distractor.label) for distractor in trial.distractors):
            others = material.pictures.of_class(species, _OTHER_BIRDS, trial.id)
            photos = (trial.target.item, *(item.id for item in others))
            yield Question(trials=name, trial=trial.id, photos=photos, distractor=species)


def _row(question: Question, shown: Sequence[str], response: Response) -> Facts:
    if not (response.too_hard or tidy(response.text)):
        raise UserError("Write a sentence, or say that the birds are too hard to tell apart.")
    return {
        "image": question.photos[0],
        "distractor": question.distractor,
        "justification": "" if response.too_hard else tidy(response.text),
        "too_hard": response.too_hard,
    }


TASK = Task(
    questions=_questions,
    photos=lambda question: question.photos,
    row=_row,
    check=lambda *_: ("send only the word banana", {"justification": "banana"}),
    shows_captions=False,
)
