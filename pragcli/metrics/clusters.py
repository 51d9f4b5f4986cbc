"""Groups the trials whose outcomes go together because they share a photo or a pair."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from pragcli.core.records import Trial
from pragcli.core.sequences import distinct
from pragcli.metrics.uncertainty import effective_count

_FEW, _FEW_EFFECTIVE = 20, 10


@dataclass(frozen=True)
class Clusters:
    """Says which trials are resampled together.

    Attributes:
        of_trials: Each trial's cluster, numbered from 0.
        unit: What a cluster is, as a score's signature names it.
        ignores_distractors: Whether trials that share only a distractor are kept apart.
    """

    of_trials: list[int]
    unit: str
    ignores_distractors: bool = False

    @property
    def count(self) -> int:
        return max(self.of_trials) + 1

    @property
    def warning(self) -> str | None:
        """Why the errors can't be trusted fully, if they can't."""
        if self.count < _FEW or effective_count(np.array(self.of_trials)) < _FEW_EFFECTIVE:
            return (
                f"The trials form only {self.count} independent clusters ({self.unit}), which are "
                "too few for reliable errors and intervals."
            )
        if self.ignores_distractors:
            return (
                "Shared distractors link the trials into too few clusters. So the errors allow "
                "only for shared targets, and may be a little too small."
            )
        return None


def cluster_trials(trials: Sequence[Trial], source_of: Callable[[str], str], noun: str) -> Clusters:
    """Return the clusters of trials that are linked, however indirectly, by what they share.

    `source_of` gives what an item was taken from, such as its photo, and `noun` names that.
    """

    def shared(trial: Trial) -> Iterable[Hashable]:
        yield from (source_of(context.item) for context in (*trial.candidates, *trial.mates))
        if trial.contrasts_classes:
            yield from ((trial.target.label, other.label) for other in trial.distractors)

    def own(trial: Trial) -> Iterable[Hashable]:
        return source_of(trial.target.item), frozenset(trial.candidates)

    linked, by_target = _components(map(shared, trials)), _components(map(own, trials))
    if max(linked) == len(trials) - 1:
        return Clusters(linked, "trial")
    if effective_count(np.array(by_target)) < _FEW_EFFECTIVE:  # pairs can form one long chain
        targets = distinct([source_of(trial.target.item) for trial in trials])[1]
        by_target = targets if max(targets) + 1 >= _FEW else by_target
    if linked != by_target and effective_count(np.array(linked)) < _FEW_EFFECTIVE:
        return Clusters(by_target, f"target-{noun}", ignores_distractors=True)
    of_classes = any(trial.contrasts_classes for trial in trials)
    return Clusters(linked, f"shared-{noun}-or-class-pair" if of_classes else f"shared-{noun}")


def _components(keys_of_trials: Iterable[Iterable[Hashable]]) -> list[int]:
    keys, sets = [list(each) for each in keys_of_trials], DisjointSet()
    for first, *others in keys:
        sets.add(first)
        for other in others:
            sets.add(other)
            sets.merge(first, other)
    return distinct([sets[each[0]] for each in keys])[1]
