"""Writing a run's captions to a file that the user names."""

import json
from pathlib import Path

from pragcli.core.files import export, json_lines
from pragcli.core.progress import log
from pragcli.items.workspace import TrialSet
from pragcli.run.directory import Facts
from pragcli.tables.reading import table_text


def export_decoded(
    path: Path, out_format: str | None, captions: list[Facts], trial_set: TrialSet, force: bool
) -> None:
    """Write the captions in the named format, or else in the one that the suffix names."""
    if out_format == "jsonl":
        export(path, json_lines(captions), force)
    elif out_format == "coco" or path.suffix.lower() == ".json":
        _export_coco(path, captions, trial_set, force)
    else:
        export(path, table_text(path, captions), force)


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
