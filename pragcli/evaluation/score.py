"""The `score` command."""

from pathlib import Path
from typing import Any

from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.evaluation.comparing import refuse_to_replace_row
from pragcli.evaluation.scoring import CaptionFiles, Scored, score_files, score_listener
from pragcli.evaluation.truth import TruthOptions
from pragcli.items.kinds import PHOTOS
from pragcli.items.named_photos import NamedPhotos
from pragcli.items.workspace import Workspace
from pragcli.metrics.java import require_spice
from pragcli.metrics.scorer import ReferenceScorer
from pragcli.models.loading import Models
from pragcli.run.directory import Facts
from pragcli.run.results import save_result
from pragcli.run.user_cache import scratch_folder, user_cache
from pragcli.study.answers import holds_answers


def score(
    file: Path | str | None = None,
    baseline: Path | str | None = None,
    *,
    run: Path | str | None = None,
    references: Path | str | None = None,
    corpus: Path | str | None = None,
    trials: str | None = None,
    split: str | None = None,
    listener: Any = None,
    objects: Path | str | None = None,
    synonyms: Path | str | None = None,
    clip_model: Path | str | None = None,
    verifier: Any = None,
    images: Path | str | None = None,
    tokenizer: str | None = None,
    meteor: bool = False,
    spice: bool = False,
    save_as: str | None = None,
    trust_remote_code: bool = False,
    device: str = "cpu",
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Score a file of captions and, given a baseline's, compare the two by a paired bootstrap.

    Args:
        file: Captions from `decode`, COCO results, or a study's answers, which are tallied. With
            no file, the listener is scored on the sentences that people said in the trials.
        baseline: Captions with the same ids, to compare them with. For a study, a method's name.
        run: The run directory.
        references: COCO annotations, or a table of id and caption. With it, no run is needed.
        corpus: References from which CIDEr-D also takes its weights, in the same formats.
        trials: The set of trials, if the run has several.
        split: `val` or `test`.
        listener: The listener that judges, by name or as an object, or `none`.
        objects: COCO's instances file, or a table of image and objects. It adds CHAIR.
        synonyms: A line for each class, with its other names. By default only plurals count.
        clip_model: The image-text model of CLIPScore, or `none`. By default it is the listener.
        verifier: The model that says how likely each claim is to be true. It adds `support`.
        images: The folder of the photos that the ids name. With it, no run is needed.
        tokenizer: `nltk`, `stanford` or `sacrebleu`.
        meteor: Whether to add METEOR, which needs Java.
        spice: Whether to add SPICE, which needs Java and a download.
        save_as: The name of a row of the run's results.json, in which the scores are kept.
        trust_remote_code: Whether a Hugging Face model may run its own code.
        device: `cpu`, `cuda`, `cuda:N`, `mps` or `auto`.
        seed: The seed of the bootstrap.
        force: Whether `save_as` may replace a row that holds another result.

    Returns:
        What `score --json` prints: `n`, the `metrics` and their `signature`; and `unscored`, if
        some of the references' photos or of the trials have no caption.

    Example:
        >>> scores = pragcli.score(decoded.path, run="runs/birds")
        >>> print(scores["metrics"]["accuracy"]["value"])
    """
    models = Models(Workspace(run), device, trust_remote_code)
    truth = TruthOptions(objects, synonyms, clip_model, verifier)
    if (objects or images or truth.needs_photos) and (file is None or holds_answers(Path(file))):
        raise UserError("Truth is measured on a file of captions. Name one.")
    if spice:
        require_spice()
    if file is None:
        scored = score_listener(models, trials, split, listener)
    elif holds_answers(Path(file)):
        from pragcli.study.tally import tally  # its libraries take seconds to import

        if baseline is not None and Path(baseline).is_file():
            raise UserError("A study's answers hold all its methods. Name one as the baseline.")
        method = None if baseline is None else str(baseline)
        scored = Scored(tally(Path(file), models.workspace.run, method))
        if warning := scored.scores.get("warning"):
            log.warning("%s", warning)
    else:
        stands_alone = any(given is not None for given in (references, objects, images))
        files = CaptionFiles(models.workspace, file, baseline, references, stands_alone)
        files.match(trials, split, images is None and listener not in (None, "none"))
        kind = models.workspace.kind if files.trial_set else PHOTOS
        with (
            ReferenceScorer(tokenizer or kind.tokenizer, meteor, spice) as scorer,
            scratch_folder() as scratch,
        ):
            if images is not None and files.trial_set:
                _require_runs_photos(models.workspace, Path(images))
            elif images is not None:
                photos = NamedPhotos(Path(images), files.ids, user_cache(scratch))
                models = Models(models.workspace, device, trust_remote_code, photos)
                truth = truth.for_bare_photos(listener)
            weights = None if corpus is None else Path(corpus)
            scored = score_files(models, files, scorer, listener, truth, weights, seed)
    if save_as is not None:
        if not force:
            refuse_to_replace_row(models.workspace.run, save_as, scored.scores)
        save_result(models.workspace.run, save_as, scored.scores, scored.trials and scored.trials())
    return scored.scores


def _require_runs_photos(workspace: Workspace, images: Path) -> None:
    if workspace.kind.content != "image" or workspace.photos.resolve() != images.resolve():
        raise UserError(
            f"These captions are of the items of {workspace.run.path}, whose photos are not those "
            f"in {images}. Leave out --images."
        )
