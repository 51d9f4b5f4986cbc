"""Builds clusters of photos whose captions name the same object, as in Cohn-Gordon et al. 2018."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pragcli.core.records import Item, Trial
from pragcli.core.sequences import shuffled
from pragcli.core.text import words
from pragcli.metrics.phrases import DETERMINERS, LINKS, PREPOSITIONS
from pragcli.trials.pairs import photo_trial

_OBJECTS = 10  # the commonest, as published
_AFTER_A_NOUN = PREPOSITIONS | LINKS | {""}


def shared_object_trials(items: Sequence[Item], size: int, most: int, seed: int) -> list[Trial]:
    """Return up to `most` clusters of `size` photos, in which each photo is the target once.

    The commonest objects take turns, and no photo is in two clusters.
    """
    nouns = Counter(noun for item in items for text in item.captions for noun in _nouns(text))
    left = {
        noun: [item for item in shuffled(items, seed, noun) if _names(item, noun)]
        for noun, _ in nouns.most_common(_OBJECTS)
    }
    clusters: list[tuple[str, list[Item]]] = []
    while left and len(clusters) < most:
        photos = left.pop(noun := next(iter(left)))
        if len(cluster := photos[:size]) == size:
            clusters.append((noun, cluster))
            left = {
                n: [i for i in p if i not in cluster] for n, p in (left | {noun: photos}).items()
            }
    return [
        photo_trial(target, [other for other in cluster if other is not target], f"same-{noun}")
        for noun, cluster in clusters
        for target in cluster
    ]


def _nouns(caption: str) -> Iterator[str]:
    """Yield the words that stand alone between a determiner and a preposition, verb or the end."""
    said = words(caption)
    for before, word, after in zip(said, said[1:], [*said[2:], ""], strict=False):
        if before in DETERMINERS and (after in _AFTER_A_NOUN or after.endswith("ing")):
            yield word


def _names(item: Item, noun: str) -> bool:
    """Return whether two captions use the word, or the photo's only one does."""
    return sum(noun in words(text) for text in item.captions) >= min(2, len(item.captions) or 1)
