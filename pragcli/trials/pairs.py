"""Builds trials between photos: the paper's easy and hard pairs, and clusters."""

from collections.abc import Iterable, Mapping, Sequence

from pragcli.core.records import Item, Trial
from pragcli.core.text import words

Pair = tuple[str, str]


def different_pairs(pairs: Iterable[Pair]) -> list[Pair]:
    """Return the pairs without repeats, counting (a, b) and (b, a) as the same."""
    first_seen: dict[frozenset[str], Pair] = {}
    for pair in pairs:
        first_seen.setdefault(frozenset(pair), pair)
    return list(first_seen.values())


def word_overlap(one: str, other: str) -> float:
    """Return the intersection over union of two sentences' sets of words."""
    these, those = set(words(one)), set(words(other))
    return len(these & those) / len(these | those) if these or those else 1.0


def hardest_first(distances: Mapping[Pair, float], captions: Mapping[str, str]) -> list[Pair]:
    """Sort pairs by the overlap of their generated captions, and ties by their distance."""

    def hardness(pair: Pair) -> tuple[float, float]:
        return -word_overlap(captions[pair[0]], captions[pair[1]]), distances[pair]

    return sorted(different_pairs(distances), key=hardness)


def photo_trial(target: Item, distractors: Sequence[Item], against: str) -> Trial:
    """Return a trial with the target's captions as references. `against` ends its id."""
    return target.against(distractors, id=f"{target.id}-vs-{against}")


def both_ways(pairs: Iterable[Pair], items: Mapping[str, Item]) -> list[Trial]:
    """Return two trials for each pair, with each photo as the target in turn."""
    turns = (turn for pair in pairs for turn in (pair, pair[::-1]))
    return [photo_trial(items[target], [items[other]], other) for target, other in turns]
