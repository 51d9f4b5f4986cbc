"""Writing a run's captions to a file that the user names."""

import json
from pathlib import Path

from pragcli.core.errors import UserError, one_of, output_suffix
from pragcli.core.files import export, json_lines
from pragcli.core.progress import log
from pragcli.items.workspace import TrialSet
from pragcli.run.directory import Facts
from pragcli.tables.reading import table_text

_FORMATS = {".jsonl": "jsonl", ".json": "coco", ".csv": "table", ".tsv": "table"}


def caption_format(out: Path | str | None, named: str | None) -> str:
    """Return the format that `--out` and `--format` ask for: jsonl, coco or table."""
    named = named and one_of("--format", named, ("jsonl", "coco"))
    if out is None:
        if named == "coco":
            raise UserError("--format coco needs --out FILE.")
        return "jsonl"
    # JSONL is often kept under .json, so that suffix allows both.
    allowed = {"jsonl": (".jsonl", ".json"), "coco": (".json",)}[named] if named else _FORMATS
    suffix = output_suffix(Path(out), allowed)
    return named or _FORMATS[suffix]


def export_decoded(
    path: Path, out_format: str, captions: list[Facts], trial_set: TrialSet, force: bool
) -> None:
    """Write the captions in a format that `caption_format` gave."""
    if out_format == "coco":
        _export_coco(path, captions, trial_set, force)
    else:
        text = table_text(path, captions) if out_format == "table" else json_lines(captions)
        export(path, text, force)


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
