"""Builds trials under an issue: a target, others with its answer, and others without."""

import random
from collections.abc import Mapping, Sequence

from pragcli.core.records import Answers, Item, Trial
from pragcli.core.sequences import grouped, seed_from, shuffled

_YES_AND_NO = {frozenset({"yes"}), frozenset({"no"})}


def issue_trials(
    answers: Answers,
    items: Mapping[str, Item],
    side: int,
    seed: int,
    size: int | None = None,
    skip_no: bool = False,
) -> list[Trial]:
    """Return trials with up to `side` random photos that share the target's answer.

    As many photos with other answers are the distractors. With `skip_no`, a photo that answers
    "no" to a yes-or-no issue is never its target.
    """
    cells = {
        issue: grouped((id_ for id_ in items if id_ in answered), answered.__getitem__)
        for issue, answered in answers.items()
    }
    targets = [
        (issue, values, id_)
        for issue, partition in cells.items()
        for values, cell in partition.items()
        if any(values.isdisjoint(other) for other in partition)
        and not (skip_no and set(partition) == _YES_AND_NO and "no" in values)
        for id_ in cell
    ]
    trials = []
    for place in sorted(shuffled(range(len(targets)), seed)[:size]):
        issue, values, id_ = targets[place]
        rng, partition = random.Random(seed_from(seed, issue, id_)), cells[issue]
        mates = [other for other in partition[values] if other != id_]
        outside = [other for v, cell in partition.items() if values.isdisjoint(v) for other in cell]
        distractors = [items[other] for other in _sample(outside, side, rng)]
        drawn = tuple(items[other].context for other in _sample(mates, side, rng))
        name = f"{id_}-on-{issue}"
        trials.append(items[id_].against(distractors, id=name, mates=drawn, issue=issue))
    return trials


def _sample(ids: Sequence[str], most: int, rng: random.Random) -> list[str]:
    return rng.sample(ids, min(most, len(ids)))
