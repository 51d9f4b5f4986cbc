"""Additive attention's scores, Σ w sigmoid(key + query), without holding that sum for all rows."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

_CACHED_NUMBERS = 2**19  # a block this large stays in a CPU's cache


def relevance(keys: Tensor, queries: Tensor, weight: Tensor) -> Tensor:
    """From [contexts, places, units] and [contexts, rows, units] to [contexts, rows, places]."""
    return _Relevance.apply(keys, queries.to(keys.dtype), weight.to(keys.dtype))


class _Relevance(torch.autograd.Function):
    """The backward pass computes each block again, which is faster than fetching it from memory."""

    @staticmethod
    def forward(ctx: Any, keys: Tensor, queries: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(keys, queries, weight)
        scores = keys.new_empty(*queries.shape[:2], keys.shape[1])
        for contexts, rows, block in _blocks(keys, queries):
            scores[contexts, rows] = block @ weight
        return scores

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        keys, queries, weight = ctx.saved_tensors
        of_keys, of_queries = torch.empty_like(keys), torch.empty_like(queries)
        of_weight = torch.zeros_like(weight, dtype=torch.promote_types(weight.dtype, torch.float))
        for contexts, rows, block in _blocks(keys, queries):
            part = gradient[contexts, rows]
            of_weight += part.flatten() @ block.flatten(0, 2)
            slope = block.addcmul_(block, block, value=-1).mul_(part[..., None])
            of_queries[contexts, rows] = slope.sum(dim=2) * weight
            summed = slope[:, 0] if slope.shape[1] == 1 else slope.sum(dim=1)
            if rows.start:
                of_keys[contexts].addcmul_(summed, weight)
            else:
                torch.mul(summed, weight, out=of_keys[contexts])
        return of_keys, of_queries, of_weight


def _blocks(keys: Tensor, queries: Tensor) -> Iterator[tuple[slice, slice, Tensor]]:
    """sigmoid(key + query) for some contexts and rows at a time; on a GPU, for all at once."""
    count, width = queries.shape[:2]
    fit = max(1, _CACHED_NUMBERS // keys[0].numel()) if keys.is_cpu else count * width
    each = max(1, fit // width)
    for first in range(0, count, each):
        for row in range(0, width, fit):
            contexts, rows = slice(first, first + each), slice(row, row + fit)
            yield contexts, rows, (keys[contexts, None] + queries[contexts, rows, None]).sigmoid_()
