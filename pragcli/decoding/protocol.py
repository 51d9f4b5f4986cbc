"""What the search asks of a speaker.

A speaker's state is a table of [contexts, rows]: every row holds one sentence so far, and the rows
of a context share whatever was computed from that context. States are never changed in place, so
one start serves any number of searches. A speaker knows nothing of beams, targets or methods.
"""

from collections.abc import Sequence
from typing import Any, Protocol, Self

from torch import Tensor


class State(Protocol):
    @property
    def log_probs(self) -> Tensor:
        """Each row's next token, [contexts, rows, vocabulary]; all finite."""

    def select(self, contexts: Tensor) -> Self:
        """Keep, repeat or reorder contexts, each with all its rows."""

    def advance(self, parents: Tensor, tokens: Tensor) -> Self:
        """Make new rows, [contexts, new rows]: each is the row `parents` followed by a token."""


class Speaker(Protocol):
    @property
    def end_tokens(self) -> Sequence[int]: ...

    @property
    def banned_tokens(self) -> Sequence[int]:
        """Tokens that are not text, such as padding."""

    @property
    def max_length(self) -> int:
        """The length limit, in tokens, where the user gives none."""

    @property
    def rows_at_once(self) -> int:
        """About how many rows, over all contexts, make an efficient batch."""

    def start(self, contexts: Sequence[Any]) -> State:
        """One empty sentence for each context."""

    def text(self, tokens: Sequence[int]) -> str: ...

    def tokens(self, text: str) -> list[int]:
        """The tokens of a whole sentence, with an end token."""
