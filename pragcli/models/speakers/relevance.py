"""Compute additive attention's scores in blocks, so that key + query is never held for all rows."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

_CACHED_NUMBERS = 2**19  # a block this large stays in a CPU's cache


def relevance(keys: Tensor, queries: Tensor, weight: Tensor) -> Tensor:
    """Return Σ weight x sigmoid(key + query), [contexts, rows, places].

    The keys are [contexts, places, units] and the queries are [contexts, rows, units].
    """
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
        key_grad, query_grad = torch.empty_like(keys), torch.empty_like(queries)
        weight_grad = torch.zeros_like(weight, dtype=torch.promote_types(weight.dtype, torch.float))
        for contexts, rows, block in _blocks(keys, queries):
            part = gradient[contexts, rows]
            weight_grad += part.flatten() @ block.flatten(0, 2)
            slope = block.addcmul_(block, block, value=-1).mul_(part[..., None])
            query_grad[contexts, rows] = slope.sum(dim=2) * weight
            summed = slope[:, 0] if slope.shape[1] == 1 else slope.sum(dim=1)
            if rows.start:
                key_grad[contexts].addcmul_(summed, weight)
            else:
                torch.mul(summed, weight, out=key_grad[contexts])
        return key_grad, query_grad, weight_grad


def _blocks(keys: Tensor, queries: Tensor) -> Iterator[tuple[slice, slice, Tensor]]:
    """Yield sigmoid(key + query) for a few contexts and rows at a time, or on a GPU for all."""
    count, width = queries.shape[:2]
    rows_per_block = max(1, _CACHED_NUMBERS // keys[0].numel()) if keys.is_cpu else count * width
    contexts_per_block = max(1, rows_per_block // width)
    for first in range(0, count, contexts_per_block):
        for row in range(0, width, rows_per_block):
            contexts, rows = (
                slice(first, first + contexts_per_block),
                slice(row, row + rows_per_block),
            )
            yield contexts, rows, (keys[contexts, None] + queries[contexts, rows, None]).sigmoid_()
