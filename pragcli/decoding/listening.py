"""A listener's scores for the captions under way, for methods that consult one at every step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pragcli.decoding.frontier import Frontier
from pragcli.decoding.protocol import Speaker
from pragcli.decoding.samples import Listen
from pragcli.decoding.search import LogitFilters

# The listener reads each continuation as a whole sentence, so it is given only the likeliest.
_TOKENS_HEARD = 8


@dataclass(frozen=True)
class StepListener:
    """Asks a listener about each caption so far, followed by each of its plausible next tokens."""

    listen: Listen
    speaker: Speaker
    candidates: Sequence[Sequence[Any]]  # of each trial of the batch
    filters: LogitFilters
    width: int

    def scores(self, frontier: Frontier) -> tuple[Tensor, Tensor]:
        """Return the log-scores, [T, candidates, W, V], and the plausible tokens, [T, W, V]."""
        step = self.filters.apply(frontier, frontier.step[:, 0].clone())
        best, tokens = step.topk(min(_TOKENS_HEARD, step.shape[-1]))
        allowed = best.isfinite() & frontier.score.isfinite()[..., None]
        plausible = torch.zeros_like(step, dtype=torch.bool).scatter_(-1, tokens, allowed)
        scores = step.new_zeros(len(step), len(self.candidates[0]), *step.shape[1:])
        heard = (plausible & self._has_choice(frontier, plausible)[:, None, None]).nonzero()
        if places := heard.tolist():
            said, trials = frontier.tokens.tolist(), frontier.trials.tolist()
            found = self.listen(
                [self.speaker.text([*said[trial][row], token]) for trial, row, token in places],
                [self.candidates[trials[trial]] for trial, _, _ in places],
            )
            scores[heard[:, 0], :, heard[:, 1], heard[:, 2]] = step.new_tensor(found)
        return scores, plausible

    def _has_choice(self, frontier: Frontier, plausible: Tensor) -> Tensor:
        """Return the trials whose scores count. A greedy search with one way on takes it anyhow."""
        always = self.width > 1 or frontier.length + 1 == self.filters.max_length
        may_end = plausible[..., self.filters.ends].flatten(1).any(dim=1)
        return may_end | (plausible.sum(dim=(1, 2)) > 1) | always
