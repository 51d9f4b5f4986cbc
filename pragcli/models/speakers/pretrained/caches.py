"""transformers' key-value caches change in place, and a speaker's states must not."""

import copy
from typing import Any

from torch import Tensor


def forked(cache: Any, rows: Tensor | None = None) -> Any:
    """A cache with the same tensors, or the given rows of them, that can grow on its own."""
    fork = copy.copy(cache)
    if hasattr(cache, "self_attention_cache"):
        fork.self_attention_cache = forked(cache.self_attention_cache)
        fork.cross_attention_cache = forked(cache.cross_attention_cache)
    else:
        fork.layers = [copy.copy(layer) for layer in cache.layers]
    if rows is not None:
        fork.reorder_cache(rows)
    return fork
