"""Captioning a set of trials into the run, for `decode` and `sweep-lambda` alike.

Each setting's captions are an artifact of their own, so a sweep and a decode reuse each other's.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from pragcli.core import limits
from pragcli.core.devices import precision, resolve_device
from pragcli.core.errors import UserError, within
from pragcli.core.records import Trial
from pragcli.core.sequences import batched
from pragcli.core.workers import WorkerGroup
from pragcli.data.workspace import TrialSet, Workspace
from pragcli.decoding.decoder import Caption, DecodingModels, decode
from pragcli.decoding.settings import WITHOUT_DISTRACTORS, Settings
from pragcli.models.listening import back_translator, find_listener
from pragcli.models.loading import ImageSource, ModelHandle, Models
from pragcli.store.chunks import ChunkedWork, merging
from pragcli.store.files import write_jsonl, write_text
from pragcli.store.run import CAPTIONS, Artifact, Facts, Recipe

_CHUNK_TRIALS = 128


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """Which models speak. Where the run has one of a kind, it needs no name."""

    speaker: str | None = None
    prompt: str | None = None
    trust_remote_code: bool = False
    blind: str | None = None
    reranker: str | None = None
    reranker_prompt: str | None = None
    batch_size: int | None = None
    device: str = "cpu"
    mixed_precision: bool = False
    shard: str | None = None

    def __post_init__(self) -> None:
        within("--batch-size", self.batch_size, 1, limits.COUNT)

    def precision(self) -> AbstractContextManager:
        return precision(resolve_device(self.device), self.mixed_precision)

    def models(self, space: Workspace, source: ImageSource | None = None) -> Models:
        return Models(space, self.device, self.trust_remote_code, source)


class Captioner:
    """One method on one set of trials. Making it checks the models, and loads none of them."""

    def __init__(
        self, models: Models, trials: TrialSet, method: str, casting: ModelOptions
    ) -> None:
        self._run, self._set, self.method = models.space.run, trials, method
        self._kind = models.space.kind
        self._casting, self.workers = casting, WorkerGroup.join(casting.shard)
        self._of_classes = all(trial.contrasts_classes for trial in trials.trials)
        self.cast = self._choose_models(models, casting)
        self._check_models()

    @property
    def defaults(self) -> Settings:
        """The published settings for this method and kind of trial."""
        if self.method == "issue":
            return Settings("issue", alpha=10, beam=1)
        if self.method == "rsa":
            spells = (trained := self.cast["speaker"].artifact) and trained.options.get("char")
            return Settings("rsa", alpha=5, beam=10) if spells else Settings("rsa", alpha=1, beam=1)
        if self._of_classes:
            return Settings(self.method)
        return Settings(self.method, lam=0.3, beam=2).given(**self._kind.decoding)

    @property
    def guides(self) -> dict[str, str]:
        """The models that have a part in decoding, by role, and those behind them."""
        guides = {role: model.name for role, model in self.cast.items()}
        behind = {name for model in self.cast.values() for name in model.names} - {*guides.values()}
        return guides | {f"behind {number}": name for number, name in enumerate(sorted(behind), 1)}

    @property
    def speakers(self) -> Facts:
        """The method and its models, exactly enough to tell whether a result is theirs."""
        identities = {role: model.identity for role, model in self.cast.items()}
        return {"method": self.method, "guides": self.guides, "identities": identities}

    def caption(self, grid: Sequence[Settings], limit: int | None, force: bool) -> list[Artifact]:
        work = self.share(grid, limit, force)
        with merging(self._run, self.workers):
            return work.finish(merge_captions)

    def share(self, grid: Sequence[Settings], limit: int | None, force: bool) -> ChunkedWork:
        """Decode this process's share of the trials under every setting."""
        trials = self._set.sample(limit)
        chunks = batched(trials, _CHUNK_TRIALS)
        recipes = [self._recipe(settings, len(trials)) for settings in grid]

        def write(number: int, paths: dict[int, Path]) -> None:
            chunk, settings = chunks[number], [grid[place] for place in paths]
            with self._casting.precision():
                decoded = decode(self._models(), chunk, settings, self._casting.batch_size)
            for (place, path), captions in zip(paths.items(), decoded, strict=True):
                source = recipes[place].name
                pairs = zip(chunk, captions, strict=True)
                write_jsonl(path, (_line(trial, caption, source) for trial, caption in pairs))

        work = ChunkedWork(self._run, recipes, len(chunks), ".jsonl", self.workers)
        work.fill(f"Decoding {self.method}", write, force)
        return work

    def _choose_models(self, models: Models, casting: ModelOptions) -> dict[str, ModelHandle]:
        method = self.method
        if method in ("semi-blind-is", "blind-is") and not self._of_classes:
            raise UserError(
                f"--method {method} needs trials between classes, from `build-justify`."
            )
        if method not in WITHOUT_DISTRACTORS and not self._set.trials[0].distractors:
            raise UserError(f"The trials '{self._set.name}' have no distractors for {method}.")
        if method == "blind-is":
            return {"speaker": models.blind_speaker(casting.blind)}
        cast: dict[str, ModelHandle] = {"speaker": models.speaker(casting.speaker, casting.prompt)}
        if method == "semi-blind-is" or (method == "rs" and self._of_classes):
            cast["blind"] = models.blind_speaker(casting.blind)
        if method == "rs-listener":
            cast["reranker"] = find_listener(models, casting.reranker)
        if method == "cyclic":
            cast["reranker"] = back_translator(models, casting.reranker, casting.reranker_prompt)
        return cast

    def _check_models(self) -> None:
        speaker, blind = self.cast["speaker"], self.cast.get("blind")
        if blind and blind.facts["vocabulary"] != speaker.facts.get("vocabulary"):
            raise UserError(f"{speaker.name} and {blind.name} must have the same vocabulary.")
        trained_on = speaker.artifact.manifest.needs if speaker.artifact else {}
        if self._kind.cross_validated and self._set.artifact.name not in (*trained_on, "data"):
            raise UserError(f"{speaker.name} was not trained on '{self._set.name}'.")
        contrasting = blind or self.cast.get("reranker") or speaker
        compares = self.method not in WITHOUT_DISTRACTORS
        if compares and self._of_classes and not contrasting.knows_classes:
            raise UserError(
                f"These trials differ only in the class, which {contrasting.name} is not told. "
                "Use a model from `pragcap train` without --no-class."
            )

    def _models(self) -> DecodingModels:
        loaded = {role: named.model for role, named in self.cast.items()}
        return DecodingModels(loaded["speaker"], loaded.get("blind"), loaded.get("reranker"))

    def _recipe(self, settings: Settings, count: int) -> Recipe:
        trials = self._set
        options = {
            "settings": settings.used(),
            "trials": trials.name,
            "split": trials.split,
            "count": count,
        } | self.speakers
        options |= {"mixed_precision": True} if self._casting.mixed_precision else {}
        needs = [trials.artifact, *(a for model in self.cast.values() for a in model.artifacts)]
        name = f"captions/{self.method}-{trials.split}"
        return Recipe(name, f"decode --method {self.method}", options, needs).named_by_key()


def merge_captions(folder: Path, chunks: list[Path]) -> Facts:
    write_text(folder / CAPTIONS, "".join(chunk.read_text("utf-8") for chunk in chunks))
    for chunk in chunks:
        chunk.unlink()
    return {}


def _line(trial: Trial, caption: Caption, source: str) -> Facts:
    return {
        "id": trial.id,
        "caption": caption.text,
        "score": round(caption.score, 4),
        "truncated": caption.truncated,
        "log_prob": round(caption.log_prob, 4),
        "tokens": len(caption.tokens),
        "source": source,
    }
