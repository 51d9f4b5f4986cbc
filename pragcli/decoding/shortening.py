"""Drawing one-sentence captions, and offering each one also as it stood wherever it could end."""

import math
import re
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pragcli.decoding.frontier import Frontier, Move
from pragcli.decoding.rollouts import Sampler
from pragcli.decoding.search import LogitFilters, Sentences, unpadded

# A sentence could end where the speaker gives that this chance. Below it, many end mid-phrase.
_LOG_CHANCE_OF_ENDING = math.log(0.1)
_ABBREVIATION = re.compile(r"\b([A-Z]|Mrs?|Dr|St)\.$")


class ShorteningSampler(Sampler):
    """Draws as `Sampler` does, and keeps the shorter sentences that each sample passes through."""

    def __init__(
        self, start: Frontier, filters: LogitFilters, count: int, seeds: Sequence[int]
    ) -> None:
        super().__init__(start, filters, count, seeds, greedy_first=True)
        self._start = start
        self._shorter: list[Sentences] = []

    def choose(self, frontier: Frontier) -> Move:
        if frontier.length:
            self._keep_endings(frontier)
        return super().choose(frontier)

    def likeliest(self, count: int, text: Callable[[list[int]], str]) -> Sentences:
        """Return each trial's `count` likeliest different sentences, the likeliest first.

        One that was cut, at the length limit or at an abbreviation's full stop, comes only where
        none has ended. A trial that has too few repeats its first.
        """
        found = Sentences.joined([*self._shorter, self.sentences])
        places = []
        for tokens, scores, truncated in zip(
            found.tokens.tolist(), found.score.tolist(), found.truncated.tolist(), strict=True
        ):
            drawn = (n for n, score in enumerate(scores) if score > -math.inf)
            texts: dict[str, int] = {}
            for n in sorted(drawn, key=scores.__getitem__, reverse=True):
                texts.setdefault(text(unpadded(tokens[n])), n)
            ended = [n for t, n in texts.items() if not (truncated[n] or _ABBREVIATION.search(t))]
            different = ended or list(texts.values()) or [0]
            places.append((different + different[:1] * count)[:count])
        return found.at(found.tokens.new_tensor(places))

    def _keep_endings(self, frontier: Frontier) -> None:
        ends = self._filters.ends
        parents = self._rows[frontier.trials]
        chance, place = (
            each.gather(1, parents) for each in frontier.step[:, 0][..., ends].max(dim=-1)
        )
        tokens = ends[place]
        running = self.sentences.score[frontier.trials].isneginf()
        could_end: Tensor = running & (chance > _LOG_CHANCE_OF_ENDING)
        move = Move(parents, tokens, frontier.extended(parents, tokens)[1][:, 0], could_end[:, 0])
        self._shorter.append(
            Sentences.empty(self._start, parents.shape[1], self._filters.max_length)
        )
        self._shorter[-1].keep(frontier, move, could_end, torch.zeros_like(could_end))
