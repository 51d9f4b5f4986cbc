"""Finds exact nearest neighbours block by block, so that memory doesn't grow with the set."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from pragcli.core.devices import precision
from pragcli.core.sequences import batched

_QUERIES_AT_ONCE = 4096
_CANDIDATES_AT_ONCE = 2048
_SAME_VECTOR = 1e-5  # squared distance, as a share of the squared length

Vectors = Callable[[Sequence[str]], Tensor]


def nearest(
    queries: Sequence[str],
    candidates: Sequence[str],
    vectors: Vectors,
    count: int,
    original: Mapping[str, str] | None = None,
) -> dict[str, list[tuple[str, float]]]:
    """Return each query's nearest candidates, with their Euclidean distances.

    An item is never its own neighbour, even as a copy under another name. Copies are the items with
    the same `original`, or without that, those with the same vector.
    """
    found = {}
    numbers: dict[str, int] = {}

    def sets_of(ids: Sequence[str], firsts: Mapping[str, str]) -> Tensor:
        return torch.tensor([numbers.setdefault(firsts[id_], len(numbers)) for id_ in ids])

    for block in batched(queries, _QUERIES_AT_ONCE):
        query_vectors = vectors(block).float()
        lengths = query_vectors.square().sum(dim=1, keepdim=True)
        best = query_vectors.new_empty(len(block), 0)
        places = best.long()
        for number, others in enumerate(batched(candidates, _CANDIDATES_AT_ONCE)):
            other_vectors = vectors(others).float()
            with precision(other_vectors.device, mixed=False):  # bfloat16 can't tell a copy
                squares = torch.addmm(
                    other_vectors.square().sum(dim=1), query_vectors, other_vectors.T, alpha=-2
                ).add_(lengths)
            if original is None:
                is_copy = squares <= _SAME_VECTOR * lengths
            else:
                these, those = (
                    sets_of(ids, original).to(squares.device) for ids in (block, others)
                )
                is_copy = these[:, None] == those
            squares.clamp_(min=0).masked_fill_(is_copy, torch.inf)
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
