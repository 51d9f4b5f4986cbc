"""Splits, groups and reproducibly shuffles plain lists."""

import hashlib
import random
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def batched(items: Sequence[T], size: int) -> list[list[T]]:
    """Return the items in lists of `size`; the last may be shorter."""
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Return the items by their key, in order of first appearance."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def distinct(items: Sequence[K]) -> tuple[list[K], list[int]]:
    """Return the different items in order of first use, and each item's index among them."""
    places: dict[K, int] = {}
    index = [places.setdefault(item, len(places)) for item in items]
    return list(places), index


def seed_from(*parts: object) -> int:
    """Return a seed that depends only on `parts`, and not on batching, order or process."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7])


def shuffled(items: Iterable[T], *seed: object) -> list[T]:
    """Return a copy of the items in an order that depends only on `seed`."""
    copy = list(items)
    random.Random(seed_from(*seed)).shuffle(copy)
    return copy
