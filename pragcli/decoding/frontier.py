"""The sentences under way, seen from every context of every open trial.

Shapes throughout this package: T trials, K contexts a trial, W rows (beams or samples),
V tokens in the vocabulary, L tokens so far.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pragcli.core.sequences import distinct
from pragcli.decoding.protocol import Speaker, State

Stream = tuple[Speaker, Sequence[Sequence[Hashable]]]  # a speaker, and its contexts in each trial


def first_equal(values: Tensor) -> Tensor:
    """Return, for each of [..., N] values, the place of the first one that equals it."""
    return (values[..., :, None] == values[..., None, :]).byte().argmax(dim=-1)


@dataclass(frozen=True)
class Move:
    """Says which rows come next. The tensors are [T, W] each, but for `done`, which is [T]."""

    parents: Tensor
    tokens: Tensor
    score: Tensor
    done: Tensor


@dataclass(frozen=True)
class Frontier:
    states: tuple[State, ...]  # one per stream
    trials: Tensor  # [T] each open trial's place in the batch
    tokens: Tensor  # [T, W, L]
    prefix: Tensor  # [T, K, W] each context's log-likelihood of the tokens
    score: Tensor  # [T, W] the objective's value; minus infinity marks an empty row

    @classmethod
    def start(cls, streams: Sequence[Stream]) -> "Frontier":
        """Return empty sentences. The first context of the first stream is the target."""
        states = []
        for speaker, contexts in streams:
            different, index = distinct([context for trial in contexts for context in trial])
            state = speaker.start(different)
            if len(different) < len(index):
                state = state.select(torch.tensor(index, device=state.log_probs.device))
            states.append(state)
        count, device = len(streams[0][1]), states[0].log_probs.device
        width = sum(len(contexts[0]) for _, contexts in streams)
        return cls(
            states=tuple(states),
            trials=torch.arange(count, device=device),
            tokens=torch.zeros(count, 1, 0, dtype=torch.long, device=device),
            prefix=torch.zeros(count, width, 1, device=device),
            score=torch.zeros(count, 1, device=device),
        )

    @property
    def length(self) -> int:
        return self.tokens.shape[-1]

    @cached_property
    def step(self) -> Tensor:
        """Each context's log-probability of each next token, [T, K, W, V]."""
        parts = [state.log_probs.unflatten(0, (len(self.trials), -1)) for state in self.states]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    def extended(self, parents: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Return the `tokens` and `prefix` of the rows `parents`, each with one more token."""
        trials = torch.arange(len(parents), device=parents.device)[:, None]
        prefix = self.prefix[trials, :, parents] + self.step[trials, :, parents, tokens]
        history = torch.cat([self.tokens[trials, parents], tokens[..., None]], dim=-1)
        return history, prefix.transpose(1, 2)

    def follow(self, move: Move, keep: Tensor | None = None) -> "Frontier":
        """Make the move, in the trials `keep` alone if some are dropped."""
        tokens, prefix = self.extended(move.parents, move.tokens)
        kept = slice(None) if keep is None else keep
        states = []
        for state in self.states:
            each = len(state.log_probs) // len(self.trials)
            if keep is not None:
                contexts = keep[:, None] * each + torch.arange(each, device=keep.device)
                state = state.select(contexts.flatten())
            parents, chosen = (
                rows[kept, None].expand(-1, each, -1).flatten(0, 1)
                for rows in (move.parents, move.tokens)
            )
            states.append(state.advance(parents, chosen))
        return Frontier(
            tuple(states), self.trials[kept], tokens[kept], prefix[kept], move.score[kept]
        )
