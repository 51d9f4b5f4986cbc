"""The `describe` command: distinct captions for photos that belong to no run."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pragcli.core import limits
from pragcli.core.errors import UserError, within
from pragcli.core.progress import log, progress
from pragcli.core.records import Context, Item, Trial
from pragcli.core.sequences import batched
from pragcli.data.growing import GrowingTable
from pragcli.data.trials.issues import issue_trials
from pragcli.data.trials.neighbours import nearest
from pragcli.data.workspace import Workspace
from pragcli.decoding.decoder import DecodingModels, decode
from pragcli.decoding.explain import Word
from pragcli.decoding.explain import explain as explain_words
from pragcli.decoding.settings import Settings, warn_of_unread
from pragcli.experiment.captioning import ModelOptions
from pragcli.experiment.questions import ask
from pragcli.models.image_files import ImageFiles
from pragcli.models.loading import Models
from pragcli.models.presets import DEFAULT_SPEAKER, DESCRIBE, DESCRIBE_BY_METHOD, DESCRIBE_METHOD
from pragcli.store.files import fingerprint
from pragcli.store.records import records_fingerprint

_PHOTOS_AT_ONCE = 8
_NEED_A_RUN = ("semi-blind-is", "blind-is", "rs-listener", "cyclic")


@dataclass(frozen=True)
class Description:
    image: str
    caption: str  # sets the photo apart from its distractors
    literal: str  # what the speaker says of the photo alone
    distractors: list[str]
    truncated: bool
    answer: str | None = None  # the model's, to the question
    words: list[Word] | None = None  # of the caption, with `explain`

    @classmethod
    def of_row(cls, row: dict[str, Any]) -> "Description":
        words = row.get("words") and [Word(**word) for word in row["words"]]
        return replace(cls(**row), words=words)

    def row(self) -> dict[str, Any]:
        return {k: v for k, v in asdict(self).items() if k != "words" or v is not None}


def describe(
    photos: Path | str | Sequence[Path | str],
    *,
    boxes: Sequence[Sequence[float]] = (),
    every: bool = False,
    distractors: int = 2,
    question: str | None = None,
    explain: bool = False,
    method: str | None = None,
    speaker: str | None = None,
    prompt: str | None = None,
    trust_remote_code: bool = False,
    run: Path | str | None = None,
    device: str = "cpu",
    mixed_precision: bool = False,
    batch_size: int | None = None,
    out: Path | str | None = None,
    force: bool = False,
    on_each: Callable[[Description], None] = lambda _: None,
    **settings: Any,
) -> list[Description]:
    """Describe the first photo against the others, or the first of the `boxes` in one photo.

    Given a folder, or with `every`, describe each photo against its nearest `distractors`.
    With a `question`, set each against photos that answer it otherwise.
    `run` is only read, and only if `speaker` names a model trained in it.
    """
    paths = [Path(photos)] if isinstance(photos, Path | str) else list(map(Path, photos))
    chosen = _settings(method or ("issue" if question else None), settings)
    if chosen.method == "issue" and question is None:
        raise UserError("--method issue needs --question.")
    within("--distractors", distractors, 1, limits.DISTRACTORS)
    if not every and len(boxes or paths) - 1 > limits.DISTRACTORS:
        raise UserError(f"A photo takes up to {limits.DISTRACTORS} distractors; try --all.")
    casting = ModelOptions(
        speaker=speaker,
        device=device,
        mixed_precision=mixed_precision,
        batch_size=batch_size,
        trust_remote_code=trust_remote_code,
    )
    table = None if out is None else GrowingTable(Path(out), force)

    described: list[Description] = []
    with tempfile.TemporaryDirectory() as scratch, casting.precision():
        source = ImageFiles(paths, boxes, Path(scratch), device)
        models = casting.models(Workspace(run), source)
        named = models.speaker(speaker or DEFAULT_SPEAKER, prompt)
        source.suit(named, models.space)
        every, answers = every or source.is_folder, {}
        if question is None:
            trials = _trials(source, models, distractors if every else None)
        else:
            answers = ask(models, casting, question, list(source.content))
            trials = _issue_trials(question, answers, distractors, chosen.seed)
            trials = trials if every else trials[:1]
        if table is not None:
            speaking = [named.identity, [artifact.manifest.stamp for artifact in named.artifacts]]
            made_of = [
                source.content,
                records_fingerprint(trials),
                chosen.used(),
                explain,
                speaking,
            ]
            described = list(map(Description.of_row, table.resume(fingerprint(made_of))))
        chunks = batched(trials[len(described) :], batch_size or _PHOTOS_AT_ONCE)
        for chunk in progress(chunks, "Describing", len(chunks)):
            new = _describe(
                DecodingModels(named.model), chunk, chosen, batch_size, answers, explain
            )
            described += new
            if table is not None:
                table.write([one.row() for one in described], whole=False)
            for description in new:
                on_each(description)
    if table is not None:
        table.write([one.row() for one in described], whole=True)
    return described


def _settings(method: str | None, given: dict[str, Any]) -> Settings:
    method = Settings(method or DESCRIBE_METHOD).method
    chosen = Settings(method, **DESCRIBE | DESCRIBE_BY_METHOD.get(method, {})).given(**given)
    if chosen.method in _NEED_A_RUN:
        raise UserError(f"--method {chosen.method} works on a run's trials; use `pragcap decode`.")
    warn_of_unread([chosen.method], (name for name, value in given.items() if value is not None))
    return chosen


def _trials(source: ImageFiles, models: Models, look_alikes: int | None) -> list[Trial]:
    ids = source.ids
    if look_alikes is None:
        rivals = {ids[0]: ids[1:]}
    elif len(ids) <= look_alikes + 1:
        rivals = dict.fromkeys(ids, ids)
    else:
        different = list({source.content[id_]: id_ for id_ in ids}.values())
        near = nearest(ids, different, models.vectors, look_alikes)
        rivals = {id_: [other for other, _ in row] for id_, row in near.items()}
    if len(ids) == 1:
        log.warning("There is no other photo to set it apart from, so its caption is literal.")
    return [
        Trial(
            id=id_,
            target=Context(id_),
            distractors=tuple(
                Context(o) for o in others if source.content[o] != source.content[id_]
            ),
        )
        for id_, others in rivals.items()
    ]


def _issue_trials(
    question: str, answers: dict[str, frozenset[str]], side: int, seed: int
) -> list[Trial]:
    items = {id_: Item(id=id_, split="test", image=id_) for id_ in answers}
    found = {t.target.item: t for t in issue_trials({question: answers}, items, side, seed)}
    if not found:
        log.warning("Every photo gives the same answer, so the captions are literal.")
    alone = {id_: Trial(id=id_, target=Context(id_)) for id_ in items}
    return [trial.model_copy(update={"id": id_}) for id_, trial in (alone | found).items()]


def _describe(
    models: DecodingModels,
    trials: Sequence[Trial],
    settings: Settings,
    batch_size: int | None,
    answers: dict[str, frozenset[str]],
    explained: bool,
) -> list[Description]:
    def captions(chosen: Sequence[Trial], how: Settings) -> dict[str, Any]:
        [decoded] = decode(models, chosen, [how], batch_size)
        return {trial.id: caption for trial, caption in zip(chosen, decoded, strict=True)}

    literal = captions(trials, settings.given(method="literal", cut=0))
    contested = [trial for trial in trials if trial.distractors and settings.method != "literal"]
    distinct = literal | captions(contested, settings)
    asked = [trial for trial in trials if trial.distractors and explained]
    [reasons] = explain_words(models, asked, [[distinct[trial.id].tokens for trial in asked]])
    words = {trial.id: found for trial, found in zip(asked, reasons, strict=True)}
    return [
        Description(
            image=trial.id,
            caption=distinct[trial.id].text,
            literal=literal[trial.id].text,
            distractors=[context.item for context in trial.distractors],
            truncated=distinct[trial.id].truncated,
            answer=min(answers.get(trial.id, ()), default=None),
            words=words.get(trial.id, []) if explained else None,
        )
        for trial in trials
    ]
