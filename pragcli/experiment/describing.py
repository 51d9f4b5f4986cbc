"""Distinct captions for photos that belong to no run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from pragcli.core.progress import log, progress
from pragcli.core.records import Context, Item, Trial
from pragcli.core.sequences import batched
from pragcli.data.growing import GrowingTable
from pragcli.data.trials.issues import issue_trials
from pragcli.data.trials.neighbours import nearest
from pragcli.decoding import methods
from pragcli.decoding.decoder import Caption, DecodingModels
from pragcli.decoding.explain import Word, explain
from pragcli.decoding.settings import Settings
from pragcli.experiment.captioner import Captioner
from pragcli.experiment.confidence import DISTINCT, confidences
from pragcli.experiment.questions import ask
from pragcli.models.dtypes import dtype_options
from pragcli.models.image_files import ImageFiles
from pragcli.models.options import ModelOptions
from pragcli.store.files import fingerprint
from pragcli.store.records import records_fingerprint

_PHOTOS_AT_ONCE = 16
# The confidence that an unsure caption must add, or the literal one is said in its place.
_WORTH_A_DETAIL = 0.15


@dataclass(frozen=True)
class Description:
    """What `describe` says of one photo.

    Attributes:
        image: The photo's path, with its box if it has one.
        caption: The caption that sets the photo apart from its distractors.
        literal: What the speaker says of the photo alone.
        distractors: The photos that it was set against.
        truncated: Whether the caption was cut at the length limit.
        answer: The model's answer to the question, if there was one.
        words: With `explain`, each word's `text`, `evidence` and the words that it `suppressed`.
        confidence: The chance that a listener picks the photo from among its distractors.
        distinct: Whether that chance is at least 0.65, so that the caption sets the photo apart.

    Example:
        >>> [description] = pragcli.describe(["mine.jpg", "other.jpg"])
        >>> print(description.caption)
    """

    image: str
    caption: str
    literal: str
    distractors: list[str]
    truncated: bool
    answer: str | None = None
    words: list[Word] | None = None
    confidence: float | None = None
    distinct: bool | None = None

    @classmethod
    def of_row(cls, row: dict[str, Any]) -> "Description":
        """Return the description that `row()` wrote."""
        words = row.get("words") and [Word(**word) for word in row["words"]]
        return replace(cls(**row), words=words)

    def row(self) -> dict[str, Any]:
        """Return the description as `--json` prints it."""
        return {k: v for k, v in asdict(self).items() if k != "words" or v is not None}


class Describer:
    """Makes trials of photos, and gives each a distinct caption beside its literal one."""

    def __init__(
        self,
        captioner: Captioner,
        literal_options: ModelOptions,
        source: ImageFiles,
        given: Mapping[str, Any],
        explained: bool,
    ) -> None:
        self._captioner, self._source, self._explained = captioner, source, explained
        self._settings, self._seed = captioner.defaults.given(**given), int(given.get("seed", 0))
        shared = {k: v for k, v in given.items() if k in methods.literal.settings}
        if captioner.is_served:  # it follows no other, and one warning of that is enough
            shared = {"max_length": given.get("max_length")}
        plain = Captioner(captioner.models, methods.literal, literal_options)
        self._is_asked = literal_options.prompt != captioner.options.prompt
        if not self._is_asked:
            plain.handles["speaker"] = captioner.handles["speaker"]
        self._plain, self._plain_settings = plain, plain.defaults.given(**shared | {"cut": 0})
        self._answers: dict[str, frozenset[str]] = {}
        for handle in captioner.handles.values():
            source.adapt_to(handle, captioner.models.workspace)

    def trials(self, every: bool, distractors: int, question: str | None) -> list[Trial]:
        """Return the first photo's trial against the others or, with `every`, each photo's."""
        if question is None:
            return self._look_alike_trials(distractors if every else None)
        models, ids = self._captioner.models, list(self._source.fingerprints)
        _ = self._plain.loaded  # first, so that the answerer shares the speaker's weights
        self._answers = answers = ask(models, self._captioner.options, question, ids)
        items = {id_: Item(id=id_, split="test", image=id_) for id_ in answers}
        made = issue_trials({question: answers}, items, distractors, self._seed)
        if not (found := {trial.target.item: trial for trial in made}):
            log.warning("Every photo gives the same answer, so the captions are literal.")
        alone = {id_: Trial(id=id_, target=Context(id_)) for id_ in items}
        trials = [trial.model_copy(update={"id": id_}) for id_, trial in (alone | found).items()]
        return trials if every else trials[:1]

    def describe(
        self,
        trials: Sequence[Trial],
        table: GrowingTable | None,
        on_each: Callable[[Description], None],
    ) -> list[Description]:
        """Describe the trials' targets, going on from what `table` already holds."""
        described = [] if table is None else table.resume(self._fingerprint(trials))
        descriptions = list(map(Description.of_row, described))
        size = self._captioner.options.batch_size or _PHOTOS_AT_ONCE
        chunks = batched(trials[len(descriptions) :], size)
        for chunk in progress(chunks, "Describing", len(chunks)):
            descriptions += (new := self.describe_batch(chunk))
            if table is not None:
                table.write([one.row() for one in descriptions], whole=False)
            for description in new:
                on_each(description)
        if table is not None:
            table.write([one.row() for one in descriptions], whole=True)
        return descriptions

    def describe_batch(self, trials: Sequence[Trial]) -> list[Description]:
        """Describe a few trials' targets. One that has no distractors gets its literal caption."""
        literal = _captions(self._plain, trials, self._plain_settings)
        is_literal = self._settings.method is methods.literal and not self._is_asked
        contested = [trial for trial in trials if trial.distractors and not is_literal]
        distinct = literal | _captions(self._captioner, contested, self._settings)
        chances = self._confidences(trials, distinct)
        if self._settings.method.shortens and not self._is_asked:
            unsure = [trial for trial in contested if (chances[trial.id] or 0) < DISTINCT]
            for id_, plain in self._confidences(unsure, literal).items():
                if (chances[id_] or 0) - (plain or 0) < _WORTH_A_DETAIL:
                    distinct[id_], chances[id_] = literal[id_], plain
        shown = [trial for trial in trials if trial.distractors and self._explained]
        tokens = [distinct[trial.id].tokens for trial in shown]
        [reasons] = explain(DecodingModels(self._captioner.loaded.speaker), shown, [tokens])
        words = {trial.id: found for trial, found in zip(shown, reasons, strict=True)}
        return [
            Description(
                image=trial.id,
                caption=distinct[trial.id].text,
                literal=literal[trial.id].text,
                distractors=[context.item for context in trial.distractors],
                truncated=distinct[trial.id].truncated,
                answer=min(self._answers.get(trial.id, ()), default=None),
                words=words.get(trial.id, []) if self._explained else None,
                confidence=(chance := chances[trial.id]),
                distinct=None if chance is None else chance >= DISTINCT,
            )
            for trial in trials
        ]

    def _confidences(
        self, trials: Sequence[Trial], captions: Mapping[str, Caption]
    ) -> dict[str, float | None]:
        """Return each caption's confidence. A listener must guess among identical photos."""
        contested = [trial for trial in trials if trial.distractors]
        chances: dict[str, float | None] = {trial.id: 1.0 for trial in trials}
        if contested:
            found = confidences(self._captioner, contested, [captions[t.id] for t in contested])
            chances.update(zip((trial.id for trial in contested), found, strict=True))
        copies = {id_: 1 + len(self._source.duplicates(id_)) for id_ in chances}
        return {id_: p and round(p / copies[id_], 3) for id_, p in chances.items()}

    def _look_alike_trials(self, look_alikes: int | None) -> list[Trial]:
        ids, pixels = self._source.ids, self._source.original
        if look_alikes is None:
            rivals = {ids[0]: ids[1:]}
        elif len(ids) <= look_alikes + 1:
            rivals = dict.fromkeys(ids, ids)
        else:
            different = list({pixels[id_]: id_ for id_ in ids}.values())
            near = nearest(ids, different, self._captioner.models.vectors, look_alikes)
            rivals = {id_: [other for other, _ in row] for id_, row in near.items()}
        if len(ids) == 1:
            log.warning("There is no other photo to set it apart from, so its caption is literal.")
        return [
            Trial(
                id=id_,
                target=Context(id_),
                distractors=tuple(Context(o) for o in others if pixels[o] != pixels[id_]),
            )
            for id_, others in rivals.items()
        ]

    def _fingerprint(self, trials: Sequence[Trial]) -> str:
        """Hash everything that decides the descriptions."""
        method, handles = self._captioner.method, self._captioner.handles.values()
        models = [[h.identity, [a.manifest.stamp for a in h.artifacts]] for h in handles]
        parts: list[Any] = [self._source.fingerprints, records_fingerprint(trials)]
        parts += [self._settings.used(), self._explained, *models]
        parts += dtype_options(self._captioner.models, handles).values()
        parts += [method.code()] if method.code else []
        return fingerprint(parts)


def _captions(
    captioner: Captioner, trials: Sequence[Trial], settings: Settings
) -> dict[str, Caption]:
    [decoded] = captioner.decode(trials, [settings])
    return {trial.id: caption for trial, caption in zip(trials, decoded, strict=True)}
