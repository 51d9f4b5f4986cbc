"""Reads the records of a JSON or JSONL file, in the shapes that captioning toolkits write."""

import re
from pathlib import Path
from typing import Any

from pragcli.core.errors import UserError
from pragcli.core.files import parse_json
from pragcli.tables.columns import Columns, has_columns, is_id_and_texts, our_names

Records = list[tuple[str, dict[str, Any]]]  # each after its place in the file

_LISTS = ("annotations", "results", "images", "data", "rows")


def looks_like_json(path: Path, text: str) -> bool:
    return path.suffix.lower() in (".json", ".jsonl") or bool(re.match(r'\s*(\[\s*)?\{\s*"', text))


def json_records(
    path: Path, text: str, key: str | None = None, required: Columns | None = None
) -> Records:
    """Return the objects of a list or of lines.

    `key` names the list where the file is one object. With the `required` columns, a file may
    also be keyed by its first column, hold a list for each column, or list pairs.
    """
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    entries: list[tuple[str, Any]] = []
    if len(lines) > 1 and re.fullmatch(r"\s*\{.*\}\s*", lines[0][1]):
        entries = [(f"{path}, line {n}", parse_json(path, line, n)) for n, line in lines]
    elif lines:
        whole = parse_json(path, text)
        whole = _listed(path, whole, key, required) if isinstance(whole, dict) else whole
        listed = whole if isinstance(whole, list) else [whole]
        entries = [(f"{path}, entry {number}", entry) for number, entry in enumerate(listed, 1)]
    records = []
    for place, entry in entries:
        if required and is_id_and_texts(required) and isinstance(entry, list) and len(entry) == 2:
            entry = dict(zip((names[0] for names in required.values()), entry, strict=True))
        if not isinstance(entry, dict):
            raise UserError(f"{place}: expected an object in braces.")
        records.append((place, entry))
    return records


def _listed(path: Path, whole: dict[str, Any], key: str | None, required: Columns | None) -> Any:
    if key in whole:
        return whole[key]
    if not required:
        return whole
    if isinstance(whole.get("imgToEval"), dict):  # pycocoevalcap's rows, beside their summary
        whole = whole["imgToEval"]
    (first, (id_header, *_)), *rest = required.items()
    if has_columns(list(whole), required):
        names = our_names(str(path), list(whole), {first: required[first]})
        ids = list(whole.values())[names.index(first)]
        return _by_rows(path, whole) if isinstance(ids, list | dict) else whole
    for name in _LISTS:
        if isinstance(whole.get(name), list):
            return _with_file_names(whole[name], whole.get("images"))
    if _has_id(whole, required):
        return whole  # one record, which lacks another column
    if all(isinstance(value, dict) for value in whole.values()):
        # A data frame's keys are only its rows' numbers.
        return [
            fields if id_.isdigit() and _has_id(fields, required) else fields | {id_header: id_}
            for id_, fields in whole.items()
        ]
    if not is_id_and_texts(required):
        return whole
    return [{id_header: id_, rest[0][1][0]: value} for id_, value in whole.items()]


def _has_id(fields: dict[str, Any], required: Columns) -> bool:
    return has_columns(list(fields), dict([*required.items()][:1]))


def _with_file_names(records: list[Any], images: Any) -> list[Any]:
    """Give COCO's annotations their photos' names, which their ids need not resemble."""
    listed = (each for each in images if isinstance(each, dict)) if isinstance(images, list) else ()
    names = {str(each.get("id")): each["file_name"] for each in listed if "file_name" in each}
    return [
        {"file_name": names[id_]} | each
        if isinstance(each, dict) and (id_ := str(each.get("image_id", ""))) in names
        else each
        for each in records
    ]


def _by_rows(path: Path, columns: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the rows of a data frame that was written column by column."""
    cells = {
        name: column if isinstance(column, dict) else dict(enumerate(column))
        for name, column in columns.items()
        if isinstance(column, list | dict)
    }
    rows, *others = (column.keys() for column in cells.values())
    if any(other != rows for other in others):
        raise UserError(f"{path}: its columns have different numbers of rows.")
    return [{name: column[row] for name, column in cells.items()} for row in rows]
