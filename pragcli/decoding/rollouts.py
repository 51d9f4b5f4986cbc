"""Policies whose rows don't compete: drawing samples, and following given sentences."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from pragcli.core.sequences import batched, grouped, seed_from
from pragcli.decoding.frontier import Frontier, Move, Stream, first_equal
from pragcli.decoding.protocol import Speaker
from pragcli.decoding.search import LogitFilters, Sentences, search, unpadded


class _Rollout(ABC):
    """Follows several sentences a trial. Those that have said the same so far share a row."""

    def __init__(self, start: Frontier, filters: LogitFilters, count: int) -> None:
        self._filters = filters
        self._rows = start.trials.new_zeros(len(start.trials), count)  # each sentence's
        self.sentences = Sentences.empty(start, count, filters.max_length)

    @abstractmethod
    def _next(self, frontier: Frontier, parents: Tensor) -> tuple[Tensor, Tensor]:
        """Return each sentence's next token, and whether it is its last."""

    def choose(self, frontier: Frontier) -> Move:
        parents = self._rows[frontier.trials]
        tokens, last = self._next(frontier, parents)
        running = self.sentences.score[frontier.trials].isneginf()
        likelihood = frontier.extended(parents, tokens)[1][:, 0]
        going = running & ~last
        move = Move(parents, tokens, likelihood, ~going.any(dim=1))
        self.sentences.keep(frontier, move, last & running, ~self._filters.is_end(tokens))
        return self._distinct(frontier, move, going)

    def _distinct(self, frontier: Frontier, move: Move, going: Tensor) -> Move:
        """Return a move with one row for each different sentence that goes on.

        A trial that has fewer than another repeats its first row, which a speaker may skip.
        """
        own = torch.arange(going.shape[1], device=going.device)
        continuations = move.parents * frontier.step.shape[-1] + move.tokens
        first = first_equal(continuations.masked_fill(~going, -1))
        is_first = going & (first == own)
        self._rows[frontier.trials] = (is_first.cumsum(dim=1) - 1).gather(1, first).clamp(min=0)
        counts = is_first.sum(dim=1, keepdim=True)
        order = (~is_first).byte().argsort(dim=1, stable=True)
        order = torch.where(own < counts, order, order[:, :1])
        if going.is_cpu:  # on a GPU, asking for the count would make the host wait
            order = order[:, : max(1, int(counts.max()))]
        parents, tokens, score = (
            each.gather(1, order) for each in (move.parents, move.tokens, move.score)
        )
        return Move(parents, tokens, score, move.done)


class Sampler(_Rollout):
    """Draws from the emitter. A trial's draws depend on its seed alone, and more extend fewer."""

    def __init__(
        self,
        start: Frontier,
        filters: LogitFilters,
        count: int,
        seeds: Sequence[int],
        greedy_first: bool = False,
    ) -> None:
        super().__init__(start, filters, count)
        self._greedy_first = greedy_first
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        noise = [torch.rand(count, filters.max_length, generator=g) for g in generators]
        self._noise = torch.stack(noise).to(start.score.device)

    def _next(self, frontier: Frontier, parents: Tensor) -> tuple[Tensor, Tensor]:
        emitter = self._filters.apply(frontier, frontier.step[:, 0].clone())
        cumulative = emitter.softmax(dim=-1).cumsum(dim=-1)
        # In (0, total], so that the first token to reach it has some probability.
        draws = (1 - self._noise[frontier.trials, None, :, frontier.length]) * cumulative[..., -1:]
        tokens = torch.searchsorted(cumulative, draws).gather(1, parents[:, None])[:, 0]
        if self._greedy_first:  # while it goes on, the first sentence has the first row
            tokens[:, 0] = emitter[:, 0].argmax(dim=-1)
        return tokens, self._filters.is_end(tokens) | (
            frontier.length + 1 == self._filters.max_length
        )


class ForcedDecoder(_Rollout):
    """Follows each trial's given sentence."""

    def __init__(
        self, start: Frontier, filters: LogitFilters, sentences: Sequence[Sequence[int]]
    ) -> None:
        super().__init__(start, filters, 1)
        padded = [[*tokens, *[0] * (filters.max_length - len(tokens))] for tokens in sentences]
        self._tokens = start.tokens.new_tensor(padded)
        self._lengths = start.tokens.new_tensor([len(tokens) for tokens in sentences])

    def _next(self, frontier: Frontier, parents: Tensor) -> tuple[Tensor, Tensor]:
        last = self._lengths[frontier.trials, None] == frontier.length + 1
        return self._tokens[frontier.trials, frontier.length, None], last


@torch.inference_mode()
def draw(
    speaker: Speaker, contexts: Sequence[Hashable], count: int, seed: int, max_length: int
) -> list[list[list[int]]]:
    """Draw sentences for each context, which depend on the seed and that context alone."""
    drawn = []
    for batch in batched(contexts, max(1, speaker.rows_at_once // count)):
        start = Frontier.start([(speaker, [[context] for context in batch])])
        seeds = [seed_from(seed, context) for context in batch]
        found = search(
            start, Sampler(start, LogitFilters(speaker, start, max_length), count, seeds)
        )
        drawn += [list(map(unpadded, rows)) for rows in found.tokens.tolist()]
    return drawn


@torch.inference_mode()
def likelihoods(streams: Sequence[Stream], sentences: Sequence[Sequence[int]]) -> Tensor:
    """Return each context's log-likelihood of its trial's sentence, [T, K]."""
    start = Frontier.start(streams)
    filters = LogitFilters(streams[0][0], start, max(map(len, sentences)))
    return search(start, ForcedDecoder(start, filters, sentences)).likelihoods[..., 0]


def by_bayes(
    speaker: Speaker, sentences: Sequence[str], candidates: Sequence[Sequence[Hashable]]
) -> list[list[float]]:
    """Use a speaker as a listener: a candidate's score is its log-likelihood of the sentence."""
    scores: dict[int, list[float]] = {}
    for count, alike in grouped(range(len(sentences)), lambda n: len(candidates[n])).items():
        for batch in batched(alike, max(1, speaker.rows_at_once // count)):
            stream = (speaker, [candidates[n] for n in batch])
            found = likelihoods([stream], [speaker.tokens(sentences[n]) for n in batch])
            scores.update(zip(batch, found.tolist(), strict=True))
    return [scores[n] for n in range(len(sentences))]
