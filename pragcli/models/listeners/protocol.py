"""What scoring and re-ranking ask of a listener."""

from collections.abc import Sequence
from typing import Protocol

from pragcli.core.records import Context

Candidates = Sequence[Sequence[Context]]


class Listener(Protocol):
    """A function that says how well each sentence fits each of its candidates.

    Your own is given `Content` records as the candidates.

    Example:
        >>> def listener(sentences, candidates):
        ...     return [[fit(text, c) for c in each] for text, each in zip(sentences, candidates)]
    """

    def __call__(self, sentences: Sequence[str], candidates: Candidates) -> list[list[float]]:
        """Return each sentence's log-score for each candidate. A softmax gives the choice."""
