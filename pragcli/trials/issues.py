"""Builds trials under an issue: a target, others with its answer, and others without."""

import random
from collections.abc import Mapping, Sequence

from pragcli.core.records import Answers, Item, Trial
from pragcli.core.sequences import grouped, seed_from, shuffled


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
        and not (
            skip_no and set(partition) == {frozenset({"yes"}), frozenset({"no"})} and "no" in values
        )
        for id_ in cell
    ]
    trials = []
    for place in sorted(shuffled(range(len(targets)), seed)[:size]):
        issue, values, id_ = targets[place]
        rng, partition = random.Random(seed_from(seed, issue, id_)), cells[issue]
        mates = [other for other in partition[values] if other != id_]
        outside = [other for v, cell in partition.items() if values.isdisjoint(v) for other in cell]
        trials.append(
            Trial(
                id=f"{id_}-on-{issue}",
                target=items[id_].context,
                distractors=tuple(items[other].context for other in _sample(outside, side, rng)),
                mates=tuple(items[other].context for other in _sample(mates, side, rng)),
                issue=issue,
                references=items[id_].captions,
            )
        )
    return trials


def _sample(ids: Sequence[str], most: int, rng: random.Random) -> list[str]:
    return rng.sample(ids, min(most, len(ids)))
