"""Reads a table that sorts a folder's photos into groups of look-alikes."""

from collections.abc import Sequence
from pathlib import Path

from pragcli.core.errors import UserError, format_list
from pragcli.core.progress import log
from pragcli.core.records import Item
from pragcli.core.splits import split_named
from pragcli.photos.matching import UNNAMED_ROOT, PhotoIndex
from pragcli.tables.headers import IMAGE_HEADERS
from pragcli.tables.reading import canonical_id, read_table

_GROUP_HEADERS = ("group", "group_id", "cluster", "set")


def read_groups(path: Path, photos: Sequence[Item]) -> tuple[list[Item], dict[str, str]]:
    """Return the listed photos, in the table's splits if it has any, and each one's group."""
    groups: dict[str, str] = {}
    splits: dict[str, str] = {}
    columns = {"image": IMAGE_HEADERS, "group": _GROUP_HEADERS}
    rows = read_table(path, columns, {"split": ("split",)})
    names = (row.text("image") for row in rows)
    index, absent = PhotoIndex((photo.image for photo in photos), names, UNNAMED_ROOT), []
    has_splits = any(row.text("split") for row in rows)
    for row in rows:
        if (image := index.find(row.required("image"), row.place)) is None:
            absent.append(row.text("image"))
            continue
        said = [(groups, canonical_id(row.required("group")).casefold())]
        if has_splits:
            said.append((splits, split_named(row.required("split"), row.place)))
        for known, value in said:
            if known.setdefault(image, value) != value:
                raise UserError(f"{row.place}: {image} is in both {known[image]} and {value}.")
    if not groups:
        raise UserError(f"None of the photos of {path} is in the folder: {format_list(absent)}.")
    if absent:
        log.warning("%d photos of %s are not there: %s.", len(absent), path, format_list(absent))
    if len(set(groups.values())) == len(groups):
        raise UserError(f"No group of {path} has two photos, so there is nothing to tell apart.")
    items = [
        photo.model_copy(update={"split": splits.get(photo.id, photo.split)})
        for photo in photos
        if photo.id in groups
    ]
    return items, groups
