"""Measures whether captions are true of their targets: by labels, by fit, and claim by claim."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from pragcli.captioning.guides import refuse_guide
from pragcli.core.errors import UserError, format_list
from pragcli.core.files import file_fingerprint
from pragcli.core.plugins import is_plugin
from pragcli.core.records import Context, Trial
from pragcli.datasets.objects import read_objects, read_synonyms
from pragcli.evaluation.options import JudgeOptions
from pragcli.metrics.chair import ObjectVocabulary, chair
from pragcli.metrics.claims import split_claims, weakest_support
from pragcli.metrics.clip_score import clip_score, ref_clip_score
from pragcli.metrics.uncertainty import Measure
from pragcli.models.listeners.image_text import ImageTextListener
from pragcli.models.listening import find_listener
from pragcli.models.loading import ModelHandle, Models
from pragcli.run.directory import Facts


class ObjectCheck:
    """Checks the objects that captions name against the labels of their targets' photos."""

    def __init__(
        self, objects: Path, synonyms: Path | None, photo_of: Callable[[Context], str]
    ) -> None:
        self.files, self._photo_of = {"objects": objects}, photo_of
        self._labels = read_objects(objects)
        self._synonyms = {name: name for name in self._labels.classes}
        if synonyms is not None:
            self.files["synonyms"], listed = synonyms, read_synonyms(synonyms)
            labelled = set[str]().union(*self._labels.photos.values())
            if not labelled & listed.keys():
                raise UserError(f"{synonyms} names none of the classes of {objects}.")
            self._synonyms = {name: name for name in labelled} | listed
        self._vocabulary = ObjectVocabulary(self._synonyms)

    def labels_of(self, trial: Trial) -> Collection[str] | None:
        """Return the labels of the target's photo, or None if it is not listed."""
        return self._labels.of(self._photo_of(trial.target), str(self.files["objects"]))

    def require_labels(self, trials: Sequence[Trial]) -> None:
        if absent := {self._photo_of(t.target) for t in trials if self.labels_of(t) is None}:
            raise UserError(
                f"{self.files['objects']} does not list these photos: "
                f"{format_list(sorted(absent))}."
            )

    def __call__(self, captions: Sequence[str], trials: Sequence[Trial]) -> dict[str, Measure]:
        mentions = self._vocabulary.mentions
        present = [
            {self._synonyms.get(label, label) for label in self.labels_of(trial) or ()}
            | {name for reference in trial.references for name in mentions(reference)}
            for trial in trials
        ]
        return chair(list(map(mentions, captions)), present)


@dataclass(frozen=True)
class TruthJudge:
    """Measures truth with whichever of the labels and the two models it has."""

    objects: ObjectCheck | None = None
    clip: ModelHandle[Any] | None = None  # it counts only if it proves to be an image-text model
    verifier: ModelHandle[Any] | None = None
    # What the user asked for, by name. Parts that follow from the listener are left out.
    signature: dict[str, str] = field(default_factory=dict)

    @property
    def identity(self) -> Facts:
        """What decides the scores beyond the signature's names."""
        files = self.objects.files if self.objects else {}
        models = {"clip": self.clip, "verifier": self.verifier}
        return {name: file_fingerprint(path) for name, path in files.items()} | {
            name: model.identity
            for name, model in models.items()
            if model and name in self.signature
        }

    @cached_property
    def has_clip(self) -> bool:
        """Whether there is an image-text model. Asking loads it."""
        return self.clip is not None and hasattr(self.clip.model, "photo_vectors")

    def measure(self, captions: Sequence[str], trials: Sequence[Trial]) -> dict[str, Measure]:
        """Return every measure of truth that there are labels or models for."""
        measures = self.objects(captions, trials) if self.objects else {}
        if self.clip and self.has_clip:
            measures |= _clip_scores(self.clip.model, captions, trials)
        if self.verifier:
            measures["support"] = _support(self.verifier, captions, trials)
        return measures


def choose_truth_judge(
    models: Models,
    options: JudgeOptions,
    trials: Sequence[Trial],
    listener: ModelHandle[Any] | None,
    guides: Collection[str],
    in_run: bool = True,
) -> TruthJudge:
    """Return the judge of truth, having refused any mistake before the long work starts.

    Args:
        models: Finds the models, and gives them the photos.
        options: What the user asked for.
        trials: All the trials that will be measured.
        listener: The judge of accuracy, which is the default image-text model.
        guides: The names of the models that had a part in decoding.
        in_run: Whether the targets are a run's items. Otherwise their ids name their photos.
    """
    workspace = models.workspace
    if in_run and (options.objects or options.needs_photos) and workspace.kind.content != "image":
        raise UserError(f"Truth is measured on photos, and this run holds {workspace.kind.name}.")
    known = {listener.name: listener} if listener else {}

    def find(option: str, name: Any) -> ModelHandle[Any]:
        if not (is_plugin(name) or models.is_pretrained(name)):
            raise UserError(f"{option} takes a Hugging Face id or a model's folder, not '{name}'.")
        model = find_listener(models, name, option)
        refuse_guide(model, guides, f"Name another {option}.")
        model = model if model.plugin else known.setdefault(model.name, model)
        try:
            _ = model.model
        except UserError as error:  # a model that fails to load does not know its option
            raise UserError(f"{option}: {error}") from None
        return model

    def photo_of(target: Context) -> str:
        return workspace.items[target.item].image if in_run else target.item

    objects, clip, verifier = None, listener, None
    signature: dict[str, str] = {}
    if options.objects is not None:
        objects = ObjectCheck(options.objects, options.synonyms, photo_of)
        objects.require_labels(trials)
        signature |= {name: f"file({path.name})" for name, path in objects.files.items()}
    if options.clip_model is not None:
        clip = None if options.clip_model == "none" else find("`clip_model`", options.clip_model)
        signature["clip"] = clip.name if clip else "none"
        if clip and not hasattr(clip.model, "photo_vectors"):
            raise UserError(f"`clip_model` {clip.name} is not an image-text model like CLIP.")
    if options.verifier not in (None, "none"):
        verifier = find("`verifier`", options.verifier)
        signature["verifier"] = verifier.name
        signature |= {"verifier code": verifier.identity} if verifier.plugin else {}
        require_support(verifier)
    return TruthJudge(objects, clip, verifier, signature)


def require_support(verifier: ModelHandle[Any]) -> None:
    """Raise `UserError` unless a model can say how likely a claim is to be true."""
    model = verifier.model
    if not hasattr(model, "support"):
        raise UserError(
            f"`verifier` {verifier.name} can't say how likely a claim is: it has no `support`."
        )
    if isinstance(model, ImageTextListener):
        model.require_probabilities()


def _clip_scores(
    model: Any, captions: Sequence[str], trials: Sequence[Trial]
) -> dict[str, Measure]:
    photos = model.photo_vectors([trial.target for trial in trials]).cpu().numpy()
    texts = model.text_vectors(captions).cpu().numpy()
    measures = {"clip_score": clip_score(photos, texts)}
    if all(trial.references for trial in trials):
        vectors = model.text_vectors([text for t in trials for text in t.references]).cpu().numpy()
        ends = np.cumsum([len(trial.references) for trial in trials])
        measures["ref_clip_score"] = ref_clip_score(photos, texts, np.split(vectors, ends[:-1]))
    return measures


def _support(
    verifier: ModelHandle[Any], captions: Sequence[str], trials: Sequence[Trial]
) -> Measure:
    claims = list(map(split_claims, captions))
    targets = [trial.target for trial, each in zip(trials, claims, strict=True) for _ in each]
    asked = [claim for each in claims for claim in each]
    answers = iter(verifier.model.support(asked, targets) if asked else ())
    return weakest_support([list(islice(answers, len(each))) for each in claims])
