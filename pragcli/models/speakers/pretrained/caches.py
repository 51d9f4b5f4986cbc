"""Key-value caches for a speaker's states, which must not change as transformers' own do."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers.cache_utils import Cache, DynamicLayer

_SPARE_STEPS = 8


def forked(cache: Any, rows: Tensor | None = None) -> Any:
    """Return a cache with the same tensors, or the given rows of them, that can grow on its own."""
    fork = copy.copy(cache)
    if hasattr(cache, "self_attention_cache"):
        fork.self_attention_cache = forked(cache.self_attention_cache)
        fork.cross_attention_cache = forked(cache.cross_attention_cache)
    else:
        fork.layers = [copy.copy(layer) for layer in cache.layers]
    if rows is not None:
        fork.reorder_cache(rows)
    return fork


@dataclass
class _Storage:
    keys: Tensor
    values: Tensor
    used: int


class AppendingLayer(DynamicLayer):
    """A layer of a cache that keeps spare room, so that a step need not copy all earlier keys.

    Forks share the room. The first to grow writes into it, and any other moves to new room.
    """

    keys: Tensor
    values: Tensor
    _storage: _Storage | None = None

    def update(
        self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        old, added = self.keys.shape[2], key_states.shape[2]
        storage, new = self._storage, old + added
        if (
            storage is None
            or storage.keys.data_ptr() != self.keys.data_ptr()
            or storage.used != old
            or storage.keys.shape[2] < new
        ):
            room = (0, 0, 0, added * _SPARE_STEPS)
            storage = self._storage = _Storage(pad(self.keys, room), pad(self.values, room), old)
        storage.keys[:, :, old:new], storage.values[:, :, old:new] = key_states, value_states
        storage.used = new
        self.keys, self.values = storage.keys[:, :, :new], storage.values[:, :, :new]
        return self.keys, self.values


def joined(caches: Sequence[Any]) -> Cache:
    """Return one cache with a row for each of these, padded on the right."""
    longest = max(cache.get_seq_length() for cache in caches)

    def stacked(tensors: Iterable[Tensor]) -> Tensor:
        return torch.cat([pad(each, (0, 0, 0, longest - each.shape[2])) for each in tensors])

    layers: list[Any] = []
    for parts in zip(*(cache.layers for cache in caches), strict=True):
        layers.append(layer := AppendingLayer())
        layer.lazy_initialization(parts[0].keys, parts[0].values)
        layer.keys = stacked(part.keys for part in parts)
        layer.values = stacked(part.values for part in parts)
    return Cache(layers=layers)
