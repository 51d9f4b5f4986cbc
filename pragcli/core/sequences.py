"""Splitting, grouping and seeded shuffling of plain lists."""

import hashlib
import random
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def batched(items: Sequence[T], size: int) -> list[list[T]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def distinct(items: Sequence[K]) -> tuple[list[K], list[int]]:
    """The different items in order of first use, and each item's place among them."""
    places: dict[K, int] = {}
    index = [places.setdefault(item, len(places)) for item in items]
    return list(places), index


def seed_from(*parts: object) -> int:
    """A seed that depends on its parts alone, so not on batching, order or process."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7])


def shuffled(items: Iterable[T], *seed: object) -> list[T]:
    copy = list(items)
    random.Random(seed_from(*seed)).shuffle(copy)
    return copy
