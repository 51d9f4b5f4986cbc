"""The `decode` command."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pragcli.core.errors import UserError, one_of
from pragcli.core.progress import log
from pragcli.data.workspace import EACH_ALONE, TrialSet, Workspace
from pragcli.decoding.settings import (
    WITHOUT_DISTRACTORS,
    Settings,
    describe_settings,
    warn_of_unread,
)
from pragcli.experiment.captioning import Captioner, ModelOptions
from pragcli.experiment.choice import recorded_choice
from pragcli.store.files import export, json_lines, read_jsonl
from pragcli.store.run import CAPTIONS, Facts


@dataclass(frozen=True)
class Decoded:
    path: Path  # of the JSONL file in the run
    settings: Facts
    captions: list[Facts]


def decode(
    *,
    run: Path | str | None = None,
    method: str = "is",
    trials: str | None = None,
    split: str | None = None,
    casting: ModelOptions | None = None,
    limit: int | None = None,
    out: Path | str | None = None,
    out_format: str | None = None,
    force: bool = False,
    **settings: Any,
) -> Decoded:
    """Caption a set of trials. Settings left out come from the sweep on val, or from the paper."""
    method = Settings(method).given(**settings).method
    given = {name: value for name, value in settings.items() if value is not None}
    warn_of_unread([method], given)
    as_coco = _wants_coco(out, out_format)
    casting, space = casting or ModelOptions(), Workspace(run)
    models = casting.models(space)
    if method in WITHOUT_DISTRACTORS and not space.run.all("trials"):
        trials = trials or EACH_ALONE
    trial_set = space.trial_set(trials, split)
    captioner = Captioner(models, trial_set, method, casting)
    for role in ("blind", "reranker"):
        if getattr(casting, role) and role not in captioner.cast and method != "blind-is":
            log.warning("%s consults no --%s; `score` takes the judge.", method, role)

    chosen = captioner.defaults
    if recorded := recorded_choice(space.run, captioner.speakers, trial_set.name, given):
        chosen = chosen.given(**recorded[0])
        log.info("Settings that you left out come from the sweep on val, %s.", recorded[1].path)
    chosen = chosen.given(**given)
    log.info("%s on %s %s: %s.", method, trial_set.name, trial_set.split, describe_settings(chosen))

    [artifact] = captioner.caption([chosen], limit, force)
    with suppress(OSError):  # a run that can only be read still gives its captions
        space.run.touch(artifact, decoded=True)
    captions = read_jsonl(artifact.path / CAPTIONS)
    if out is not None and as_coco:
        _export_coco(Path(out), captions, trial_set, force)
    elif out is not None:
        export(Path(out), json_lines(captions), force)
    return Decoded(artifact.path / CAPTIONS, chosen.used(), captions)


def _wants_coco(out: Path | str | None, out_format: str | None) -> bool:
    if out_format is None:
        return out is not None and Path(out).suffix.lower() == ".json"
    as_coco = one_of("--format", out_format, ("jsonl", "coco")) == "coco"
    if as_coco and out is None:
        raise UserError("--format coco needs --out FILE.")
    return as_coco


def _export_coco(path: Path, captions: list[Facts], trial_set: TrialSet, force: bool) -> None:
    """Write COCO results, and beside them the annotations that they are scored against."""
    by_id = {trial.id: trial for trial in trial_set.trials}
    trials = [by_id[line["id"]] for line in captions]
    # COCO allows one caption an image, so a photo that is the target twice goes by its trials' ids.
    names = [trial.target.item for trial in trials]
    names = names if len(set(names)) == len(names) else [trial.id for trial in trials]
    ids = [int(name) if name.isascii() and name.isdigit() else name for name in names]
    results = [{"image_id": i, "caption": c["caption"]} for i, c in zip(ids, captions, strict=True)]
    references = [(i, text) for i, t in zip(ids, trials, strict=True) for text in t.references]
    annotations = {
        "info": {"description": f"{trial_set.references} references"},
        "images": [{"id": id_} for id_ in ids],
        "annotations": [
            {"id": number, "image_id": id_, "caption": text}
            for number, (id_, text) in enumerate(references, 1)
        ],
    }
    export(path, json.dumps(results), force)
    if references:
        export(beside := path.with_suffix(".references.json"), json.dumps(annotations), force)
        log.info("The references are in %s.", beside)
