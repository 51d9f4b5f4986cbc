"""Reads captions to score and their references, in COCO's formats or from any table."""

import math
from dataclasses import dataclass
from pathlib import Path

from pragcli.core.errors import UserError, format_list
from pragcli.core.sequences import grouped
from pragcli.data.tables import Row, canonical_id, read_table
from pragcli.store.files import read_text

_ID = ("image_id", "id", "image", "trial")
_CAPTION = ("caption", "captions", "reference", "references", "text")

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
    rows = read_table(path, {"id": _ID, "caption": _CAPTION}, extras, json_key="annotations")
    by_id = grouped(rows, lambda row: canonical_id(row.required("id")))
    if repeated := [id_ for id_, same in by_id.items() if len(same) > 1]:
        raise UserError(f"{path} has more than one caption for id {format_list(repeated)}.")
    return {id_: _result(row) for id_, [row] in by_id.items()}


def read_references(path: Path) -> tuple[dict[str, list[str]], str]:
    """Return each id's references, and the kind of references for a score's signature."""
    references: dict[str, list[str]] = {}
    for row in read_table(path, {"id": _ID, "caption": _CAPTION}, json_key="annotations"):
        references.setdefault(canonical_id(row.required("id")), []).extend(row.texts("caption"))
    is_proxy = f'"description": "{PROXY_MARK}"' in read_text(path)
    return references, "proxy" if is_proxy else f"file({path.name})"


def _result(row: Row) -> Result:
    truncated = row.text("truncated").lower()
    return Result(
        caption=row.text("caption"),
        truncated=truncated in ("true", "1", "yes") if truncated else None,
        log_prob=_number(row, "log_prob"),
        tokens=_number(row, "tokens"),
        source=row.text("source"),
    )


def _number(row: Row, column: str) -> float | None:
    """Return a cell's number, or None if another tool has used the column for something else."""
    value = row.cells.get(column)
    return value if isinstance(value, int | float) and math.isfinite(value) else None
