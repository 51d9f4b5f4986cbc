"""The `score` command."""

from pathlib import Path

from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.evaluation.comparing import refuse_to_replace_row
from pragcli.evaluation.options import ScoreOptions
from pragcli.evaluation.scoring import CaptionFiles, Scored, score_files, score_listener
from pragcli.items.kinds import PHOTOS
from pragcli.items.named_photos import NamedPhotos
from pragcli.items.workspace import Workspace
from pragcli.metrics.java import require_spice
from pragcli.metrics.scorer import ReferenceScorer
from pragcli.models.loading import Models
from pragcli.options.resolving import command
from pragcli.run.directory import Facts, Run
from pragcli.run.results import save_result
from pragcli.run.user_cache import user_cache
from pragcli.study.answers import holds_answers


@command(ScoreOptions)
def score(options: ScoreOptions) -> Facts:
    """Score a file of captions and, given a baseline's, compare the two by a paired bootstrap.

    Returns:
        What `--json` prints: `n`, the `metrics` and their `signature`; and `unscored`, if some
        of the references' photos or of the trials have no caption.

    Example:
        >>> scores = pragcli.score(decoded.path, run="runs/birds")
        >>> print(scores["metrics"]["accuracy"]["value"])
    """
    models = Models(Workspace(options.run), options.device, options.trust_remote_code)
    has_captions = options.file is not None and not holds_answers(options.file)
    if (options.objects or options.images or options.needs_photos) and not has_captions:
        raise UserError("Truth is measured on a file of captions. Name one.")
    if options.spice:
        require_spice()
    if options.file is None:
        scored = score_listener(models, options)
    elif has_captions:
        scored = _score_captions(models, options.file, options)
    else:
        scored = _score_answers(models.workspace.run, options.file, options.baseline)
    if (row := options.save_as) is not None:
        if not options.force:
            refuse_to_replace_row(models.workspace.run, row, scored.scores)
        save_result(models.workspace.run, row, scored.scores, scored.trials and scored.trials())
    return scored.scores


def _score_captions(models: Models, file: Path, options: ScoreOptions) -> Scored:
    workspace, images = models.workspace, options.images
    files = CaptionFiles(workspace, file, options)
    tokenizer = options.tokenizer or (workspace.kind if files.trial_set else PHOTOS).tokenizer
    with ReferenceScorer(tokenizer, options.meteor, options.spice) as scorer:
        if images is not None and files.trial_set:
            _require_runs_photos(workspace, images)
        elif images is not None:
            photos = NamedPhotos(images, files.ids, user_cache())
            models = Models(workspace, options.device, options.trust_remote_code, photos)
            options = options.for_bare_photos()
        return score_files(models, files, scorer, options)


def _score_answers(run: Run, file: Path, baseline: Path | None) -> Scored:
    from pragcli.study.tally import tally  # its libraries take seconds to import

    if baseline is not None and baseline.is_file():
        raise UserError("A study's answers hold all its methods. Name one as the baseline.")
    scores = tally(file, run, None if baseline is None else str(baseline))
    if warning := scores.get("warning"):
        log.warning("%s", warning)
    return Scored(scores)


def _require_runs_photos(workspace: Workspace, images: Path) -> None:
    if workspace.kind.content != "image" or workspace.photos.resolve() != images.resolve():
        raise UserError(
            f"These captions are of the items of {workspace.run.path}, whose photos are not those "
            f"in {images}. Leave out `images`."
        )
