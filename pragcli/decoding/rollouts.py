"""Policies whose rows don't compete: drawing samples, and following given sentences."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor

from pragcli.core.sequences import batched, grouped, seed_from
from pragcli.decoding.frontier import Frontier, Move, Stream
from pragcli.decoding.protocol import Speaker
from pragcli.decoding.search import LogitFilters, Sentences, search, unpadded


class _Rollout(ABC):
    def __init__(self, start: Frontier, filters: LogitFilters, count: int) -> None:
        self._filters = filters
        self._rows = torch.arange(count, device=start.trials.device)
        self.sentences = Sentences.empty(start, count, filters.max_length)

    @abstractmethod
    def _next(self, frontier: Frontier, parents: Tensor) -> tuple[Tensor, Tensor]:
        """Return each row's next token, and whether it is the row's last."""

    def choose(self, frontier: Frontier) -> Move:
        rows = self._rows if frontier.length else torch.zeros_like(self._rows)
        parents = rows.expand(len(frontier.trials), -1)
        tokens, last = self._next(frontier, parents)
        running = self.sentences.score[frontier.trials].isneginf()
        likelihood = frontier.extended(parents, tokens)[1][:, 0]
        move = Move(parents, tokens, likelihood, (last | ~running).all(dim=1))
        self.sentences.keep(frontier, move, last & running, ~self._filters.is_end(tokens))
        return move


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
        cumulative = emitter.softmax(dim=-1).cumsum(dim=-1).expand(*parents.shape, -1)
        # In (0, total], so that the first token to reach it has some probability.
        draw = (1 - self._noise[frontier.trials, :, frontier.length, None]) * cumulative[..., -1:]
        tokens = torch.searchsorted(cumulative.contiguous(), draw).squeeze(-1)
        if self._greedy_first:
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
