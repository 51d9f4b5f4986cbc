"""A user's own speaker, checked at every step so that a fault names their code."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pragcli.core.errors import UserError
from pragcli.core.plugins import blamed, place_of
from pragcli.decoding.objective import check_tensor

# Methods subtract log-probabilities, so an impossible token must be very unlikely and finite.
_LOWEST_LOG_PROB = -1e4
_NORMALISED_WITHIN = 0.05  # nats


def built(given: Any, is_ready: Callable[[Any], bool]) -> Any:
    """Return the user's object. A class, or a function that makes one, is called first."""
    if inspect.isclass(given) or (callable(given) and not is_ready(given)):
        with blamed(given):
            return given()
    return given


@dataclass(frozen=True)
class CheckedState:
    """The state of a user's speaker, with log-probabilities that are known to be usable."""

    state: Any
    log_probs: Tensor

    @classmethod
    def made_by(
        cls, function: Callable[..., Any], arguments: Sequence[Any], shape: Sequence[int | None]
    ) -> "CheckedState":
        with blamed(function):
            state = function(*arguments)
            log_probs = getattr(state, "log_probs", None)
        for name in ("log_probs", "select", "advance"):
            if not hasattr(state, name):
                raise UserError(f"{place_of(function)} must return a state, which has `{name}`.")
        check_tensor(log_probs, shape, "[contexts, rows, vocabulary]", function)
        log_probs = state.log_probs.float().clamp(min=_LOWEST_LOG_PROB)
        if log_probs.logsumexp(dim=-1).abs().max() > _NORMALISED_WITHIN:
            raise UserError(
                f"{place_of(function)} gave log_probs whose probabilities don't sum to 1. "
                "Apply log_softmax to logits."
            )
        return cls(state, log_probs)

    def select(self, contexts: Tensor) -> "CheckedState":
        shape = (len(contexts), *self.log_probs.shape[1:])
        return self.made_by(self.state.select, [contexts.clone()], shape)

    def advance(self, parents: Tensor, tokens: Tensor) -> "CheckedState":
        shape = (*tokens.shape, self.log_probs.shape[-1])
        return self.made_by(self.state.advance, [parents.clone(), tokens.clone()], shape)


class PluginSpeaker:
    """Gives a user's speaker each context's content, and defaults for what it leaves out."""

    def __init__(self, given: Any, content: Callable[[Any], Any]) -> None:
        self.speaker = speaker = built(given, lambda value: hasattr(value, "start"))
        for name in ("start", "text", "end_tokens"):
            if not hasattr(speaker, name):
                raise UserError(f"{place_of(given)} is not a speaker: it has no `{name}`.")
        self._content = content
        with blamed(speaker):
            self.end_tokens = list(map(int, speaker.end_tokens))
            self.banned_tokens = list(map(int, getattr(speaker, "banned_tokens", ())))
            self.max_length = int(getattr(speaker, "max_length", 30))
            self.rows_at_once = int(getattr(speaker, "rows_at_once", 96))

    def start(self, contexts: Sequence[Any]) -> CheckedState:
        contents = list(map(self._content, contexts))
        state = CheckedState.made_by(self.speaker.start, [contents], (len(contents), 1, None))
        size, special = state.log_probs.shape[-1], (*self.end_tokens, *self.banned_tokens)
        if not self.end_tokens or not all(0 <= token < size for token in special):
            raise UserError(
                f"{place_of(self.speaker)} needs end_tokens, and they and its banned_tokens must "
                f"be from 0 to {size - 1}."
            )
        return state

    def text(self, tokens: Sequence[int]) -> str:
        with blamed(self.speaker.text):
            text = self.speaker.text([token for token in tokens if token not in self.end_tokens])
        if not isinstance(text, str):
            raise UserError(f"{place_of(self.speaker.text)} must return a string.")
        return text

    def tokens(self, text: str) -> list[int]:
        if not hasattr(self.speaker, "tokens"):
            raise UserError(f"{place_of(self.speaker)} has no `tokens`, so it can't read a text.")
        with blamed(self.speaker.tokens):
            return torch.as_tensor(self.speaker.tokens(text)).tolist()
