"""Assigns splits to data sets that have none, and recognises other names for splits."""

import re
from collections.abc import Mapping, Sequence

from pragcli.core.errors import UserError
from pragcli.core.records import Item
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


def assign_splits(
    items: Sequence[Item],
    whole: str | None,
    seed: int,
    unit_of: Mapping[str, str] | None = None,
    noun: str = "photos",
) -> tuple[list[Item], str]:
    """Put all items in the split `whole`, or else draw splits; also return how, in words.

    `unit_of` gives each item's photo or group, which stays whole so that a target and its
    distractors share a split. The draw depends on its order. `noun` says what these units are.
    """
    if whole is not None:
        return [item.model_copy(update={"split": whole}) for item in items], f"all {whole}"
    unit_of = unit_of or {item.id: item.id for item in items}
    units = shuffled(dict.fromkeys(unit_of.values()), seed)
    if any(item.captions for item in items):
        each, rest = min(max(len(units) // 10, 2), len(units) // 3, _MOST_HELD_OUT), "train"
        how = f"random with seed {seed}, {each} {noun} each for val and test"
    else:
        each, rest = len(units) // 2, "val"
        how = f"random with seed {seed}, half val and half test, as there is nothing to train on"
    held = dict.fromkeys(units[:each], "val") | dict.fromkeys(units[each : 2 * each], "test")
    return [i.model_copy(update={"split": held.get(unit_of[i.id], rest)}) for i in items], how
