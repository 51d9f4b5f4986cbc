"""Reads captions to score and their references, in COCO's formats or from any table."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pragcli.core.errors import UserError, format_list
from pragcli.core.sequences import grouped
from pragcli.data.columns import MissingColumn, Texts
from pragcli.data.headers import CAPTION_HEADERS, IMAGE_HEADERS
from pragcli.data.photo_index import CocoPhotoIndex
from pragcli.data.tables import Row, canonical_id, read_table
from pragcli.store.files import read_bytes

_ID = ("image_id", "id", "image", "trial", "cocoid", *IMAGE_HEADERS, "imgid", "question_id")
_PREDICTIONS = (
    *("prediction", "predictions", "pred", "predicted_caption", "generated_caption"),
    *("generated_text", "generated", "hypothesis", "candidate", "output"),
)
_RESULT = Texts((*CAPTION_HEADERS[:3], *_PREDICTIONS, *CAPTION_HEADERS[3:-1], "answer"))
_REFERENCE = Texts(
    (
        *("reference", "references", *CAPTION_HEADERS[:3]),
        *("ref", "refs", "ground_truth", "gt", "gts", *CAPTION_HEADERS[3:-1]),
    )
)
_OTHER_IDS = {name: (name,) for name in ("file_name", "imgid")}

PROXY_MARK = "proxy references"  # the description in an exported annotation file


@dataclass(frozen=True)
class Result:
    caption: str
    truncated: bool | None = None
    log_prob: float | None = None
    tokens: float | None = None
    source: str = ""  # the artifact that `decode` made it in


def read_results(path: Path) -> dict[str, Result]:
    """Return each id's caption. An id may have only one."""
    extras = {name: (name,) for name in ("truncated", "log_prob", "tokens", "source")}
    try:
        rows = read_table(path, {"id": _ID, "caption": _RESULT}, extras, json_key="annotations")
    except MissingColumn as error:
        try:  # one person's references can be scored against the others'
            rows = read_table(path, {"id": _ID, "caption": _REFERENCE}, extras, "annotations")
        except MissingColumn:
            raise error from None
        if len(rows[0].cells) > 2:  # one of the others may hold the model's captions
            raise
    by_id = grouped(rows, lambda row: canonical_id(row.required("id")))
    several = (i for i, (row, *more) in by_id.items() if more or len(row.numbered("caption")) > 1)
    if repeated := list(several):
        raise UserError(
            f"{path} has more than one caption for id {format_list(repeated)}. If they are in "
            "several columns, choose one with --column caption=HEADER."
        )
    return {id_: _result(row) for id_, [row] in by_id.items()}


def read_references(path: Path) -> tuple[dict[str, list[str]], str]:
    """Return each id's references, and the kind of references for a score's signature."""
    references: dict[str, list[str]] = {}
    for row in read_table(path, {"id": _ID, "reference": _REFERENCE}, json_key="annotations"):
        own = references.setdefault(canonical_id(row.required("id")), [])
        own += row.numbered("reference")
    is_proxy = f'"description": "{PROXY_MARK}"'.encode() in read_bytes(path)
    return references, "proxy" if is_proxy else f"file({path.name})"


def match_ids(ids: Collection[str], path: Path, known: Collection[str]) -> dict[str, str]:
    """Return the id that a file of references has for each of these, where it has one.

    One file may give a photo's number and the other its name.
    """
    found = {id_: id_ for id_ in ids if id_ in known}
    if len(found) == len(ids):
        return found
    names = dict(zip(known, known, strict=True)) | _other_ids(path, known, not found)
    index = CocoPhotoIndex(names, ids)
    matches = {id_: index.find(id_, str(path)) for id_ in ids if id_ not in found}
    found |= {id_: names[name] for id_, name in matches.items() if name}
    for same in grouped(found, found.__getitem__).values():
        if len(same) > 1:
            raise UserError(f"The ids {format_list(same)} all mean one photo of {path}.")
    return found


def _other_ids(path: Path, known: Collection[str], may_count: bool) -> dict[str, str]:
    """Return the ids of a COCO or Karpathy file by the other names that it gives its photos."""
    others: dict[str, str] = {}
    try:
        rows = read_table(path, {"id": _ID}, _OTHER_IDS, json_key="images")
    except UserError:  # it has no list of photos
        return {}
    for row in rows:
        if (id_ := canonical_id(row.text("id"))) in known:
            # Karpathy's own count is the usual id only where there is no COCO id.
            counted = row.text("imgid") if may_count and not id_.isdigit() else ""
            others |= dict.fromkeys(filter(None, (row.text("file_name"), counted)), id_)
    return others


def _result(row: Row) -> Result:
    truncated = row.text("truncated").lower()
    return Result(
        caption=" ".join(row.numbered("caption")),
        truncated=truncated in ("true", "1", "yes") if truncated else None,
        log_prob=_number(row, "log_prob"),
        tokens=_number(row, "tokens"),
        source=row.text("source"),
    )


def _number(row: Row, column: str) -> float | None:
    """Return a cell's number, or None if another tool has used the column for something else."""
    value = row.cells.get(column)
    return value if isinstance(value, int | float) and math.isfinite(value) else None
