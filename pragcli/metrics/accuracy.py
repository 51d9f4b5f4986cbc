"""Measures how often a listener picks the target."""

from collections.abc import Sequence

from pragcli.metrics.uncertainty import Measure


def credit(scores: Sequence[float]) -> float:
    """Return 1 if the first candidate wins, 1/n if it is one of n that tie, and otherwise 0."""
    best = max(scores)
    return (scores[0] == best) / list(scores).count(best)


def accuracy(listener_scores: Sequence[Sequence[float]]) -> Measure:
    """Return the share of trials in which the target, which comes first, scores highest."""
    return Measure.mean_of([credit(scores) for scores in listener_scores])
