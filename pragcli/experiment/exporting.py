"""Writing a run's captions to a file that the user names."""

import json
from pathlib import Path

from pragcli.core.errors import UserError, one_of
from pragcli.core.progress import log
from pragcli.data.workspace import TrialSet
from pragcli.store.files import export
from pragcli.store.run import Facts


def wants_coco(out: Path | str | None, out_format: str | None) -> bool:
    """Tell whether `--out` and `--format` ask for COCO's format."""
    if out_format is None:
        return out is not None and Path(out).suffix.lower() == ".json"
    as_coco = one_of("--format", out_format, ("jsonl", "coco")) == "coco"
    if as_coco and out is None:
        raise UserError("--format coco needs --out FILE.")
    return as_coco


def export_coco(path: Path, captions: list[Facts], trial_set: TrialSet, force: bool) -> None:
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
