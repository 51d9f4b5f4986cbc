"""Assigns splits to data sets that have none, and recognises other names for splits."""

import re
from collections.abc import Container, Mapping, Sequence

from pragcli.core.errors import UserError, one_of
from pragcli.core.records import SPLITS, Item
from pragcli.core.sequences import shuffled

_MOST_HELD_OUT = 5000  # a split, as in Karpathy's
_NAMES = (
    dict.fromkeys(("train", "training", "restval"), "train")
    | dict.fromkeys(("val", "valid", "validation", "validate", "dev", "development"), "val")
    | dict.fromkeys(("test", "testing", "eval", "evaluation"), "test")
)


def known_split(name: str) -> str | None:
    """Return train, val or test for a name such as `dev` or `val2014`, or None."""
    return _NAMES.get(re.sub(r"[ _-]?(20\d\d|set)$", "", name.strip().lower()))


def split_named(name: str, place: str) -> str:
    """Return train, val or test for a name such as `dev`. An error names `place`."""
    if (split := known_split(name)) is None:
        raise UserError(f"{place}: the split must be train, val or test, not '{name}'.")
    return split


def assign_splits(items: Sequence[Item], whole: str | None, seed: int) -> tuple[list[Item], str]:
    """Put all items in the split `whole`, or else draw splits; also return how, in words."""
    if whole is not None:
        whole = one_of("`split`", whole, SPLITS)
        return [item.model_copy(update={"split": whole}) for item in items], f"all {whole}"
    if any(item.captions for item in items):
        each, rest = min(max(len(items) // 10, 2), len(items) // 3, _MOST_HELD_OUT), "train"
        how = f"random with seed {seed}, {each} photos each for val and test"
    else:
        each, rest = len(items) // 2, "val"
        how = f"random with seed {seed}, half val and half test, as there is nothing to train on"
    order = shuffled((item.id for item in items), seed)
    held = dict.fromkeys(order[:each], "val") | dict.fromkeys(order[each : 2 * each], "test")
    return [item.model_copy(update={"split": held.get(item.id, rest)}) for item in items], how


def assign_splits_by_photo(
    items: Sequence[Item], targets: Container[str], whole: str | None, seed: int
) -> tuple[list[Item], str]:
    """Assign splits to whole photos, so that a region and its distractors share a split."""
    photos = {i.image: i.model_copy(update={"id": i.image}) for i in items if i.id in targets}
    photos = {i.image: i.model_copy(update={"id": i.image}) for i in items} | photos
    drawn, how = assign_splits(list(photos.values()), whole, seed)
    splits = {photo.id: photo.split for photo in drawn}
    items = [item.model_copy(update={"split": splits[item.image]}) for item in items]
    return items, how


def assign_splits_by_group(
    items: Sequence[Item], groups: Mapping[str, str], whole: str | None, seed: int
) -> tuple[list[Item], str]:
    """Assign splits to whole groups, so that a photo and its distractors share a split."""
    ordered = sorted(items, key=lambda item: bool(item.captions))  # a captioned one stands for all
    each = {groups[i.id]: i.model_copy(update={"id": groups[i.id]}) for i in ordered}
    drawn, how = assign_splits([each[name] for name in sorted(each)], whole, seed)
    splits = {group.id: group.split for group in drawn}
    items = [item.model_copy(update={"split": splits[groups[item.id]]}) for item in items]
    return items, how if whole else f"by group, {how.replace('photos', 'groups')}"
