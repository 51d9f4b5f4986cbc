"""The `decode` command."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pragcli.captioning.captioner import refuse_unused_models
from pragcli.captioning.exporting import caption_format, export_decoded
from pragcli.captioning.guides import record_guides
from pragcli.captioning.run_captioner import Decoded, RunCaptioner
from pragcli.decoding.methods import DEFAULT
from pragcli.decoding.settings import MethodLike, Settings, find_method, gather_settings
from pragcli.items.workspace import EACH_ALONE, Workspace
from pragcli.models.options import ModelOptions


def decode(
    *,
    run: Path | str | None = None,
    method: MethodLike = DEFAULT.name,
    trials: str | None = None,
    split: str | None = None,
    sweep: str | None = None,
    models: ModelOptions | None = None,
    casting: ModelOptions | None = None,
    limit: int | None = None,
    out: Path | str | None = None,
    out_format: str | None = None,
    force: bool = False,
    parameters: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Decoded:
    """Caption a set of trials, and keep the captions in the run.

    Args:
        run: The run directory.
        method: A built-in method's name, a reference such as `FILE.py:NAME`, or your method.
        trials: The set of trials, if the run has several.
        split: `val` or `test`. It defaults to test, if there is one.
        sweep: The set of trials whose sweep on val gives the settings that are left out. By
            default, only a whole sweep of `trials` does.
        models: The speaker and the other models, and how they run.
        casting: Another name for `models`.
        limit: The size of a fixed random sample of the trials.
        out: A `.jsonl`, `.json`, `.csv` or `.tsv` file to which the captions are also written.
        out_format: `jsonl` or `coco`. It defaults to `coco` if `out` ends in `.json`.
        force: Whether to replace finished work.
        parameters: Settings by name, as `--set` gives them.
        **settings: The method's settings, such as `lam` and `beam`. Those left out come from the
            sweep on val, or else from the paper.

    Returns:
        A record with the `captions`, their `path` in the run, and the `settings`.

    Example:
        >>> decoded = pragcli.decode(run="runs/birds", lam=0.5)
        >>> print(decoded.captions[0]["caption"])
    """
    found = find_method(method)
    given = gather_settings([found], settings, parameters)
    Settings(found, **given)  # a value out of range is refused before anything is read
    out_format = caption_format(out, out_format)
    options, workspace = models or casting or ModelOptions(), Workspace(run)
    refuse_unused_models([found], options)
    loader = options.models(workspace, force=force, given=given)
    if not found.needs_distractors and not workspace.run.all("trials"):
        trials = trials or EACH_ALONE
    trial_set = workspace.trial_set(trials, split)
    captioner = RunCaptioner(loader, trial_set, found, options)
    decoded = captioner.decode_set(given, sweep, limit, force)
    if out is not None:
        export_decoded(Path(out), out_format, decoded.captions, trial_set, force)
        targets = {trial.id: trial.target.item for trial in trial_set.trials}
        pairs = [(i, x["caption"]) for x in decoded.captions for i in (x["id"], targets[x["id"]])]
        record_guides(Path(out), captioner.marks, pairs)
    return decoded
