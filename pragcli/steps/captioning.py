"""Captioning a set of trials into the run, for `decode` and `sweep-lambda` alike.

Each setting's captions are an artifact of their own, so a sweep and a decode reuse each other's.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pragcli.common import limits
from pragcli.common.errors import UserError, within
from pragcli.common.progress import log, progress
from pragcli.common.sequences import batched
from pragcli.decoding.methods import Caption, Players, decode
from pragcli.decoding.settings import Settings
from pragcli.steps.models import Album, Models, Named
from pragcli.steps.workspace import TrialSet, Workspace
from pragcli.store.files import write_jsonl, write_text
from pragcli.store.records import Trial
from pragcli.store.run import Artifact, Facts, Recipe

CAPTIONS = "captions.jsonl"
_CHUNK_TRIALS = 128


@dataclass(frozen=True, kw_only=True)
class Casting:
    """Which models speak. Where the run has one of a kind, it needs no name."""

    speaker: str | None = None
    prompt: str | None = None
    trust_remote_code: bool = False
    blind: str | None = None
    reranker: str | None = None
    batch_size: int | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        within("--batch-size", self.batch_size, 1, limits.COUNT)

    def models(self, space: Workspace, album: Album | None = None) -> Models:
        return Models(space, self.device, self.trust_remote_code, album)


class Captioner:
    """One method on one set of trials. Making it checks the models, and loads none of them."""

    def __init__(self, models: Models, trials: TrialSet, method: str, casting: Casting) -> None:
        self._run, self._set, self.method = models.space.run, trials, method
        self._batch_size = casting.batch_size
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
        return Settings(self.method) if self._of_classes else Settings(self.method, lam=0.3, beam=2)

    @property
    def guides(self) -> dict[str, str]:
        """The models that have a part in decoding, by role."""
        return {role: model.name for role, model in self.cast.items()}

    @property
    def speakers(self) -> Facts:
        """The method and its models, exactly enough to tell whether a result is theirs."""
        identities = {role: model.identity for role, model in self.cast.items()}
        return {"method": self.method, "guides": self.guides, "identities": identities}

    def caption(self, grid: Sequence[Settings], limit: int | None, force: bool) -> list[Artifact]:
        trials = self._set.sample(limit)
        recipes = [self._recipe(settings, len(trials)) for settings in grid]
        made = {r.name: found for r in recipes if (found := self._run.reusable(r, force))}
        todo = {r.name: (r, s) for r, s in zip(recipes, grid, strict=True) if r.name not in made}
        if made:
            log.info("%s: reusing the captions of %d setting(s).", self.method, len(made))
        with ExitStack() as stack:
            drafts = [
                _Draft(recipe, settings, stack.enter_context(self._run.draft(recipe)))
                for recipe, settings in todo.values()
            ]
            chunks = batched(trials, _CHUNK_TRIALS)
            for number, chunk in enumerate(
                progress(chunks, f"Decoding {self.method}", len(chunks))
            ):
                if lacking := [draft for draft in drafts if not draft.has(number)]:
                    settings = [draft.settings for draft in lacking]
                    decoded = decode(self._players(), chunk, settings, self._batch_size)
                    for draft, captions in zip(lacking, decoded, strict=True):
                        draft.write(number, chunk, captions)
            for draft in drafts:
                draft.merge(len(chunks))
                made[draft.recipe.name] = self._run.finish(draft.recipe, {"trials": len(trials)})
        return [made[recipe.name] for recipe in recipes]

    def _choose_models(self, models: Models, casting: Casting) -> dict[str, Named]:
        method = self.method
        if method in ("semi-blind-is", "blind-is") and not self._of_classes:
            raise UserError(
                f"--method {method} needs trials between classes, from `build-justify`."
            )
        if method not in ("literal", "rs-random") and not self._set.trials[0].distractors:
            raise UserError(f"The trials '{self._set.name}' have no distractors for {method}.")
        if method == "blind-is":
            return {"speaker": models.blind_speaker(casting.blind)}
        cast: dict[str, Named] = {"speaker": models.speaker(casting.speaker, casting.prompt)}
        if method == "semi-blind-is" or (method == "rs" and self._of_classes):
            cast["blind"] = models.blind_speaker(casting.blind)
        if method == "rs-listener":
            cast["reranker"] = models.listener(casting.reranker)
        return cast

    def _check_models(self) -> None:
        speaker, blind = self.cast["speaker"], self.cast.get("blind")
        if blind and blind.facts["vocabulary"] != speaker.facts.get("vocabulary"):
            raise UserError(f"{speaker.name} and {blind.name} must have the same vocabulary.")
        contrasting = blind or self.cast.get("reranker") or speaker
        compares = self.method not in ("literal", "rs-random")
        if compares and self._of_classes and not contrasting.knows_classes:
            raise UserError(
                f"These trials differ only in the class, which {contrasting.name} is not told. "
                "Use a model from `pragcap train` without --no-class."
            )

    def _players(self) -> Players:
        loaded = {role: named.model for role, named in self.cast.items()}
        return Players(loaded["speaker"], loaded.get("blind"), loaded.get("reranker"))

    def _recipe(self, settings: Settings, count: int) -> Recipe:
        trials = self._set
        options = {
            "settings": settings.used(),
            "trials": trials.name,
            "split": trials.split,
            "count": count,
        } | self.speakers
        needs = [trials.artifact, *(m.artifact for m in self.cast.values() if m.artifact)]
        name = f"captions/{self.method}-{trials.split}"
        return Recipe(name, f"decode --method {self.method}", options, needs).named_by_key()


@dataclass(frozen=True)
class _Draft:
    recipe: Recipe
    settings: Settings
    folder: Path

    def has(self, number: int) -> bool:
        return self._chunk(number).exists() or (self.folder / CAPTIONS).exists()

    def write(self, number: int, trials: Sequence[Trial], captions: Sequence[Caption]) -> None:
        lines = (
            {"id": trial.id} | caption_fields(caption) | {"source": self.recipe.name}
            for trial, caption in zip(trials, captions, strict=True)
        )
        write_jsonl(self._chunk(number), lines)

    def merge(self, count: int) -> None:
        chunks = [self._chunk(number) for number in range(count)]
        if not (self.folder / CAPTIONS).exists():
            write_text(self.folder / CAPTIONS, "".join(c.read_text("utf-8") for c in chunks))
        for chunk in chunks:
            chunk.unlink(missing_ok=True)

    def _chunk(self, number: int) -> Path:
        return self.folder / f"{number:06d}.jsonl"


def caption_fields(caption: Caption) -> Facts:
    return {
        "caption": caption.text,
        "score": round(caption.score, 4),
        "truncated": caption.truncated,
        "log_prob": round(caption.log_prob, 4),
        "tokens": len(caption.tokens),
    }
