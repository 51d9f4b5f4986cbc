"""What the search asks of a speaker.

A speaker's state is a table of [contexts, rows]: every row holds one sentence so far, and the rows
of a context share whatever was computed from that context. States are never changed in place, so
one start serves any number of searches. A speaker knows nothing of beams, targets or methods.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

from torch import Tensor


class State(Protocol):
    """The captions under way: a table of contexts by rows, which is never changed in place.

    Example:
        >>> state = speaker.start(contents)  # log_probs is [len(contents), 1, vocabulary]
        >>> state = state.advance(parents, tokens)  # and now [len(contents), rows, vocabulary]
    """

    @property
    def log_probs(self) -> Tensor:
        """The log-probabilities of each row's next token, [contexts, rows, vocabulary]."""

    def select(self, contexts: Tensor) -> Self:
        """Keep, repeat or reorder contexts, each with all its rows."""

    def advance(self, parents: Tensor, tokens: Tensor) -> Self:
        """Make new rows, [contexts, new rows]: each is the row `parents` followed by a token."""


class Speaker(Protocol):
    """A model that gives the probability of each next token of a caption.

    Your own needs only `end_tokens`, `start` and `text`. Its `start` is given `Content` records.
    docs/your-own-method.md has an example.
    """

    @property
    def end_tokens(self) -> Sequence[int]:
        """The tokens that end a caption."""

    @property
    def banned_tokens(self) -> Sequence[int]:
        """The tokens that are not text, such as padding."""

    @property
    def max_length(self) -> int:
        """The length limit, in tokens, where the user gives none."""

    @property
    def rows_at_once(self) -> int:
        """About how many rows, over all contexts, make an efficient batch."""

    def start(self, contexts: Sequence[Any]) -> State:
        """Return a state with one empty sentence for each context."""

    def text(self, tokens: Sequence[int]) -> str:
        """Return the text of some tokens."""

    def tokens(self, text: str) -> list[int]:
        """Return the tokens of a whole sentence, with an end token."""


@dataclass(frozen=True)
class Sentence:
    """A whole caption, with its summed log-probability and token count where they are known.

    If the model gave none, the text is empty and `warning` says why.
    """

    text: str
    log_prob: float | None = None
    token_count: int | None = None
    truncated: bool = False
    warning: str | None = None


@runtime_checkable
class SentenceSpeaker(Protocol):
    """A model that can only draw whole captions, such as one behind a server."""

    max_length: int
    rows_at_once: int

    def draw(
        self,
        contexts: Sequence[Any],
        seeds: Sequence[int],
        count: int,
        *,
        max_length: int,
        cut: float,
        greedy_first: bool,
    ) -> list[list[Sentence]]:
        """Return `count` captions for each context, drawn with that context's seed.

        With `greedy_first`, the first of them takes the likeliest token at every step.
        """
