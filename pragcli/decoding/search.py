"""The one search: a loop that a policy steers, batched over trials, contexts and rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from pragcli.decoding.frontier import Frontier, Move
from pragcli.decoding.protocol import Speaker


@dataclass(frozen=True)
class Sentences:
    """Holds N sentences for each trial of a batch."""

    tokens: Tensor  # [T, N, max_length], padded with -1
    likelihoods: Tensor  # [T, K, N]
    score: Tensor  # [T, N]
    truncated: Tensor  # [T, N]

    @classmethod
    def empty(cls, start: Frontier, count: int, max_length: int) -> "Sentences":
        trials, contexts, _ = start.prefix.shape
        return cls(
            tokens=start.tokens.new_full((trials, count, max_length), -1),
            likelihoods=start.prefix.new_zeros(trials, contexts, count),
            score=start.score.new_full((trials, count), -math.inf),
            truncated=start.score.new_zeros(trials, count, dtype=torch.bool),
        )

    @classmethod
    def joined(cls, parts: Sequence["Sentences"]) -> "Sentences":
        """Return all of each trial's sentences together."""
        return cls(
            tokens=torch.cat([part.tokens for part in parts], dim=1),
            likelihoods=torch.cat([part.likelihoods for part in parts], dim=2),
            score=torch.cat([part.score for part in parts], dim=1),
            truncated=torch.cat([part.truncated for part in parts], dim=1),
        )

    def at(self, places: Tensor) -> "Sentences":
        """Return each trial's sentences at the given places, [T, new N]."""
        trials = torch.arange(len(places), device=places.device)[:, None]
        return Sentences(
            tokens=self.tokens[trials, places],
            likelihoods=self.likelihoods[trials, :, places].mT,
            score=self.score[trials, places],
            truncated=self.truncated[trials, places],
        )

    def keep(self, frontier: Frontier, move: Move, where: Tensor, truncated: Tensor) -> None:
        """Store the rows that `move` makes, at the places where `where` [T, N] holds."""
        tokens, likelihoods = frontier.extended(move.parents, move.tokens)
        tokens = torch.nn.functional.pad(
            tokens, (0, self.tokens.shape[-1] - tokens.shape[-1]), value=-1
        )
        for stored, new, mask in (
            (self.tokens, tokens, where[:, :, None]),
            (self.likelihoods, likelihoods, where[:, None, :]),
            (self.score, move.score, where),
            (self.truncated, truncated, where),
        ):
            stored[frontier.trials] = torch.where(mask, new, stored[frontier.trials])


def unpadded(tokens: list[int]) -> list[int]:
    return [token for token in tokens if token >= 0]


class Policy(Protocol):
    """Chooses the next rows, and keeps the sentences that end."""

    @property
    def sentences(self) -> Sentences: ...

    def choose(self, frontier: Frontier) -> Move: ...


def search(frontier: Frontier, policy: Policy) -> Sentences:
    """Advance the rows that the policy chooses until every trial is done."""
    max_length = policy.sentences.tokens.shape[-1]
    between_syncs = _steps_between_syncs(frontier)
    for length in range(1, max_length + 1):
        move, keep = policy.choose(frontier), None
        if length == max_length:
            break
        if length % between_syncs == 0 and move.done.any():
            keep = (~move.done).nonzero().flatten()
            if len(keep) == 0:
                break
        frontier = frontier.follow(move, keep)
    return policy.sentences


def _steps_between_syncs(frontier: Frontier) -> int:
    """Return how often to ask which trials are done. Asking makes the host wait for a GPU."""
    return 1 if frontier.score.is_cpu else 4


class LogitFilters:
    """Forbids some next tokens. It applies after the objective, so it never upsets that."""

    def __init__(
        self,
        speaker: Speaker,
        start: Frontier,
        max_length: int,
        cut: float = 0,
        no_repeat: int = 0,
        one_sentence: bool = False,
        phrases: Sequence[Sequence[int]] = (),
    ) -> None:
        self.max_length, self._cut, self._no_repeat = max_length, cut, no_repeat
        ends = [*speaker.end_tokens, *(getattr(speaker, "full_stops", ()) if one_sentence else ())]
        self.ends = start.tokens.new_tensor(ends)
        whole_words = [phrase[0] for phrase in phrases if len(phrase) == 1]
        self._phrases = [start.tokens.new_tensor(each) for each in phrases if len(each) > 1]
        self._banned = self._bias(start, [*speaker.banned_tokens, *whole_words])
        self._banned_first = self._banned + self._bias(start, ends)

    def apply(self, frontier: Frontier, scores: Tensor) -> Tensor:
        """Set the forbidden continuations in `scores` [T, W, V] to minus infinity, in place."""
        banned = self._banned if frontier.length else self._banned_first
        if 0 < self._no_repeat <= frontier.length:
            banned = banned + self._repeats(frontier.tokens, scores)
        if self._phrases:
            banned = banned + self._completions(frontier.tokens, scores)
        scores += banned
        if self._cut:
            emitter = frontier.step[:, 0] + banned
            floor = emitter.amax(dim=-1, keepdim=True) + math.log(self._cut)
            scores.masked_fill_(emitter < floor, -math.inf)
        return scores

    def is_end(self, tokens: Tensor) -> Tensor:
        return (tokens[..., None] == self.ends).any(dim=-1)

    def _repeats(self, tokens: Tensor, scores: Tensor) -> Tensor:
        """Return minus infinity for each token that would complete a run of tokens said before."""
        runs = tokens.unfold(-1, self._no_repeat, 1)
        begun = (runs[..., :-1] == runs[:, :, -1:, 1:]).all(dim=-1)
        penalties = torch.where(begun, -math.inf, 0.0)
        return torch.zeros_like(scores).scatter_add_(-1, runs[..., -1], penalties)

    def _completions(self, tokens: Tensor, scores: Tensor) -> Tensor:
        """Return minus infinity for each token that would complete a banned phrase."""
        penalties = torch.zeros_like(scores)
        for phrase in self._phrases:
            if (begun := len(phrase) - 1) <= tokens.shape[-1]:
                matches = (tokens[..., -begun:] == phrase[:-1]).all(dim=-1)
                penalties[..., phrase[-1]] += torch.where(matches, -math.inf, 0.0)
        return penalties

    @staticmethod
    def _bias(start: Frontier, tokens: Sequence[int]) -> Tensor:
        bias = start.score.new_zeros(start.step.shape[-1])
        return bias.index_fill_(0, start.tokens.new_tensor(tokens), -math.inf)
