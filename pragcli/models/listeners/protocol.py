"""What scoring and re-ranking ask of a listener."""

from collections.abc import Sequence
from typing import Protocol

from pragcli.core.records import Context

Candidates = Sequence[Sequence[Context]]


class Listener(Protocol):
    def __call__(self, sentences: Sequence[str], candidates: Candidates) -> list[list[float]]:
        """Each sentence's log-score for each of its candidates; a softmax gives the choice."""
