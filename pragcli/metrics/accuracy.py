"""Measures how often a listener picks the target."""

import math
from collections.abc import Sequence

from pragcli.core.errors import UserError
from pragcli.metrics.uncertainty import Measure


def require_numbers(listener_scores: Sequence[Sequence[float]]) -> None:
    """Raise `UserError` if a listener has given NaN, which would count as a wrong pick."""
    if any(math.isnan(score) for scores in listener_scores for score in scores):
        raise UserError("The listener returns NaN. Its weights are damaged, or it overflowed.")


def credit(scores: Sequence[float]) -> float:
    """Return 1 if the first candidate wins, 1/n if it is one of n that tie, and otherwise 0."""
    best = max(scores)
    return (scores[0] == best) / list(scores).count(best)


def accuracy(listener_scores: Sequence[Sequence[float]]) -> Measure:
    """Return the share of trials in which the target, which comes first, scores highest."""
    require_numbers(listener_scores)
    return Measure.mean_of([credit(scores) for scores in listener_scores])
