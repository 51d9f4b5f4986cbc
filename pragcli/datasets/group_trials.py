"""Builds trials that set a photo against others of its group of look-alikes."""

from collections.abc import Mapping

from pragcli.core.errors import UserError, format_list
from pragcli.core.progress import log
from pragcli.core.records import Context, Item, Trial
from pragcli.core.sequences import grouped, shuffled


def group_trials(
    items: Mapping[str, Item], groups: Mapping[str, str], distractors: int, seed: int
) -> list[Trial]:
    """Return a trial for each item that is not alone in its group, with random distractors.

    A group that lies in several splits is one group in each, so that no trial mixes splits.
    """
    members = grouped(items, lambda id_: (groups[id_], items[id_].split))
    trials = []
    for id_, item in items.items():
        if others := sorted(set(members[groups[id_], item.split]) - {id_}):
            drawn = tuple(map(Context, shuffled(others, seed, id_)[:distractors]))
            trials.append(
                Trial(id=id_, target=Context(id_), distractors=drawn, references=item.captions)
            )
    if not trials:
        raise UserError("No group has two photos that can be read and lie in one split.")
    if small := [f"{g} in {s}" for (g, s), ids in members.items() if len(ids) <= distractors]:
        log.warning(
            "These groups are too small to give %d distractors, and a photo that is alone gets "
            "no trial: %s.",
            *(distractors, format_list(small)),
        )
    return trials
