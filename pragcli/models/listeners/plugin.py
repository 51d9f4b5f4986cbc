"""A user's own listener, whose answers are checked so that a fault names their code."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch

from pragcli.core.errors import UserError
from pragcli.core.plugins import blamed, place_of
from pragcli.decoding.objective import check_tensor
from pragcli.models.speakers.plugin import built

# Methods subtract scores, so an impossible candidate must be very unlikely and finite.
_LOWEST_SCORE = -1e30


class PluginListener:
    """Gives a user's listener each candidate's content."""

    def __init__(self, given: Any, content: Callable[[Any], Any]) -> None:
        self.listener, self._content = built(given, _takes_arguments), content
        if not callable(self.listener):
            raise UserError(f"{place_of(given)} is not a listener: it can't be called.")
        if hasattr(self.listener, "support"):  # only a listener that has it can verify
            self.support = self._support

    def _support(self, sentences: Sequence[str], contexts: Sequence[Any]) -> list[float]:
        contents, support = list(map(self._content, contexts)), self.listener.support
        with blamed(support), torch.no_grad():
            answer = torch.as_tensor(support(list(sentences), contents), dtype=torch.double)
        if answer.shape != (len(sentences),) or not ((answer >= 0) & (answer <= 1)).all():
            raise UserError(f"{place_of(support)} must give each sentence a number from 0 to 1.")
        return answer.tolist()

    def __call__(
        self, sentences: Sequence[str], candidates: Sequence[Sequence[Any]]
    ) -> list[list[float]]:
        contents = [list(map(self._content, each)) for each in candidates]
        with blamed(self.listener), torch.no_grad():
            answer = self.listener(list(sentences), contents)
            rows = (
                [] if answer is None else [torch.as_tensor(r, dtype=torch.double) for r in answer]
            )
        if len(rows) != len(sentences):
            raise UserError(
                f"{place_of(self.listener)} gave {len(rows)} rows of scores for "
                f"{len(sentences)} sentences."
            )
        for row, each in zip(rows, candidates, strict=True):
            check_tensor(row, [len(each)], "[candidates]", self.listener)
        return [row.clamp(min=_LOWEST_SCORE).tolist() for row in rows]


def _takes_arguments(function: Any) -> bool:
    return bool(inspect.signature(function).parameters)
