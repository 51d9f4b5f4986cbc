"""Declares the options of the commands that make sets of trials."""

from pathlib import Path
from typing import Any

from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.models.options import PROMPT, SpeakerOptions, model_option
from pragcli.options import shared
from pragcli.options.record import option
from pragcli.options.shared import POSITIVE
from pragcli.tables.options import TableOptions, column_option

_DISTRACTORS = (1, limits.DISTRACTORS)


class TrialOptions(TableOptions):
    """Holds the options that every command has which makes trials."""

    run: Path = shared.RUN
    seed: int = shared.SEED
    force: bool = shared.FORCE


class BuildJustifyOptions(TrialOptions):
    """Make trials that ask why a bird is this species and not a related one.

    Without `references`, the references are proxies: the photo's captions that best tell the two
    species apart, by an n-gram classifier.

    Example: `pragcap build-justify --references justifications.csv`
    """

    command = "build-justify"

    references: Path | None = option(
        None, "Human justifications: a table of image, distractor and justification."
    )
    distractors: int = option(1, "Distractor species a trial, at most.", between=_DISTRACTORS)
    one_by_one: bool = option(False, "Give each of a photo's distractors a trial of its own.")
    photos: int | None = option(None, "Use a random sample of this many photos.", between=POSITIVE)
    name: str = option("justify", "The name of the set of trials.")
    column: dict[str, str] = column_option("image", "distractor", "justification", "target")


class MinePairsOptions(TrialOptions, SpeakerOptions):
    """Make trials of look-alike photos or texts: the sets easy and hard.

    Easy pairs are nearest neighbours. Hard pairs are those whose literal captions overlap most.

    Example: `pragcap mine-pairs --split val --size 200`
    """

    command = "mine-pairs"

    split: str = option("val", "The split whose photos are paired.", placeholder="NAME")
    size: int = option(1000, "Pairs, or clusters, in a set.", between=POSITIVE)
    neighbour: int | None = option(
        None, "Instead, pair each photo with its N-th nearest.", between=_DISTRACTORS
    )
    random: bool = option(False, "Instead, pair photos at random.")
    cluster: int | None = option(
        None,
        "Instead, make clusters of N: a photo and its nearest.",
        between=(2, limits.DISTRACTORS + 1),
    )
    same_object: bool = option(False, "With `cluster`: photos whose captions name one object.")
    table: Path | None = option(None, "Instead, read your own table of target and distractor.")
    prompt: str | None = PROMPT
    column: dict[str, str] = column_option("target", "distractor")

    def check(self) -> None:
        if sum(map(bool, (self.neighbour, self.random, self.cluster, self.table))) > 1:
            raise UserError("Choose one of `neighbour`, `random`, `cluster` and `table`.")
        if self.same_object and not self.cluster:
            raise UserError("`same_object` needs the size of its clusters, as in `cluster` 10.")


class BuildIssuesOptions(TrialOptions, SpeakerOptions):
    """Make trials that steer a caption to an issue, such as the colour of the wings.

    With no source named, the issues are CUB's attributes.

    Example: `pragcap build-issues --question "What colour is the sky?"`
    """

    command = "build-issues"

    table: Path | None = option(None, "A table with a row a photo, and a column an issue.")
    vqa: tuple[Path, Path] | None = option(
        None, "VQA 2.0's files of questions and of annotations.", placeholder="PATH PATH"
    )
    questions: list[str] = option(
        [], "Put this to a pretrained model; repeatable.", flag="--question"
    )
    only: list[str] = option([], "Keep only this issue; repeatable.")
    side: int = option(
        40, "Photos from the target's cell, and from outside it.", between=_DISTRACTORS
    )
    size: int = option(1000, "Trials in a split, at most.", between=POSITIVE)
    name: str = option("issues", "The name of the set of trials.")
    speaker: Any = model_option(None, "The Hugging Face model or the server that answers.")
    column: dict[str, str] = column_option("image", "issue", "answer")

    def check(self) -> None:
        if sum(map(bool, (self.table, self.vqa, self.questions))) > 1:
            raise UserError("Choose one of `table`, `vqa` and `questions`.")
