"""Builds trials that set an object against the others of its category in the same photo."""

from collections.abc import Mapping

from pragcli.core.records import Context, Item, Trial


def region_trials(items: Mapping[str, Item], targets: Mapping[str, str | None]) -> list[Trial]:
    """Return a trial for each target that is in `items` with at least one of its distractors.

    `targets` gives each target's part of the test split, such as testA.
    """
    return [
        Trial(
            id=id_,
            target=Context(id_),
            distractors=tuple(Context(other) for other in items[id_].among if other in items),
            references=items[id_].captions,
            group=part,
        )
        for id_, part in targets.items()
        if id_ in items and any(other in items for other in items[id_].among)
    ]
