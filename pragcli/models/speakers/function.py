"""A speaker made of one function, which scores the next word."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pragcli.core.errors import UserError
from pragcli.core.plugins import blamed, place_of
from pragcli.decoding.objective import check_tensor

NextWord = Callable[[Any, list[str]], Any]


def speaker(
    vocabulary: Sequence[str], *, max_length: int = 30
) -> Callable[[NextWord], "FunctionSpeaker"]:
    """Make a speaker of a function that scores the next word.

    The function gets a `Content` and the words so far. It returns one logit for each word of the
    vocabulary, as a list, an array or a tensor. It is called once for each beam and step, so a
    large model is faster as a class with the `Speaker` protocol.

    Args:
        vocabulary: The words. The first one ends a caption and is never shown.
        max_length: The length limit, in words, where the user gives none.

    Returns:
        A decorator that makes the speaker.

    Example:
        >>> @pragcli.speaker(["<end>", "dark", "bright"])
        ... def brightness(content, words):
        ...     level = numpy.asarray(content.image()).mean() / 255
        ...     return [3.0 * len(words), 1 - level, level]
    """
    if callable(vocabulary) or isinstance(vocabulary, str) or len(vocabulary) < 2:
        raise UserError('pragcli.speaker takes the words: @pragcli.speaker(["<end>", "a", ...]).')
    return lambda function: FunctionSpeaker(function, tuple(vocabulary), max_length)


@dataclass(frozen=True)
class FunctionSpeaker:
    """The speaker that `pragcli.speaker` makes."""

    function: NextWord
    vocabulary: tuple[str, ...]
    max_length: int
    end_tokens = (0,)

    def start(self, contents: Sequence[Any]) -> "_Rows":
        return self.state(list(contents), [[[]] for _ in contents])

    def text(self, tokens: Sequence[int]) -> str:
        return " ".join(self.vocabulary[token] for token in tokens)

    def tokens(self, text: str) -> list[int]:
        return [*map(self.vocabulary.index, text.split()), *self.end_tokens]

    def full_pass(self, content: Any, tokens: Sequence[int]) -> Tensor:
        """Return the log-probabilities of the word after `tokens`."""
        with blamed(self.function):
            logits = self.function(content, [self.vocabulary[token] for token in tokens])
            if logits is not None:
                logits = torch.as_tensor(logits, dtype=torch.float32).cpu()
        check_tensor(logits, [len(self.vocabulary)], "[vocabulary]", self.function)
        if logits.isneginf().all():
            raise UserError(f"{place_of(self.function)} gave every word minus infinity.")
        return logits.log_softmax(dim=-1)

    def state(self, contents: list[Any], tokens: list[list[list[int]]]) -> "_Rows":
        # A row that has ended may be carried along, and the function should not see it.
        uniform = torch.zeros(len(self.vocabulary)).log_softmax(dim=-1)
        log_probs = [
            torch.stack([uniform if 0 in row else self.full_pass(content, row) for row in rows])
            for content, rows in zip(contents, tokens, strict=True)
        ]
        return _Rows(self, contents, tokens, torch.stack(log_probs))


@dataclass(frozen=True)
class _Rows:
    speaker: FunctionSpeaker
    contents: list[Any]
    tokens: list[list[list[int]]]
    log_probs: Tensor

    def select(self, contexts: Tensor) -> "_Rows":
        places = contexts.tolist()
        contents, tokens = [self.contents[n] for n in places], [self.tokens[n] for n in places]
        return _Rows(self.speaker, contents, tokens, self.log_probs[contexts])

    def advance(self, parents: Tensor, tokens: Tensor) -> "_Rows":
        longer = [
            [[*rows[parent], token] for parent, token in zip(*move, strict=True)]
            for rows, *move in zip(self.tokens, parents.tolist(), tokens.tolist(), strict=True)
        ]
        return self.speaker.state(self.contents, longer)
