"""Finds exact nearest neighbours block by block, so that memory doesn't grow with the set."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pragcli.core.devices import precision
from pragcli.core.sequences import batched

_QUERIES_AT_ONCE = 4096
_CANDIDATES_AT_ONCE = 2048
_SAME_PHOTO = 1e-5  # squared distance, as a share of the squared length

Vectors = Callable[[Sequence[str]], Tensor]


def nearest(
    queries: Sequence[str], candidates: Sequence[str], vectors: Vectors, count: int
) -> dict[str, list[tuple[str, float]]]:
    """Return each query's nearest candidates, with their Euclidean distances.

    A photo is never its own neighbour, even as a copy under another name.
    """
    found = {}
    for block in batched(queries, _QUERIES_AT_ONCE):
        query_vectors = vectors(block).float()
        lengths = query_vectors.square().sum(dim=1, keepdim=True)
        best, places = (
            query_vectors.new_empty(len(block), 0),
            query_vectors.new_empty(len(block), 0).long(),
        )
        for number, others in enumerate(batched(candidates, _CANDIDATES_AT_ONCE)):
            other_vectors = vectors(others).float()
            with precision(other_vectors.device, mixed=False):  # bfloat16 can't tell a copy
                squares = torch.addmm(
                    other_vectors.square().sum(dim=1), query_vectors, other_vectors.T, alpha=-2
                ).add_(lengths)
            squares.masked_fill_(squares <= _SAME_PHOTO * lengths, torch.inf)
            near, where = squares.topk(min(count, len(others)), largest=False)
            merged = torch.cat([best, near], dim=1)
            best, order = merged.topk(min(count, merged.shape[1]), largest=False)
            places = torch.cat([places, where + number * _CANDIDATES_AT_ONCE], 1).gather(1, order)
        for id_, distances, row in zip(block, best.sqrt().tolist(), places.tolist(), strict=True):
            pairs = zip(row, distances, strict=True)
            found[id_] = [
                (candidates[n], distance) for n, distance in pairs if distance < torch.inf
            ]
    return found
