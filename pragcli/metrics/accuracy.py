"""How often a listener picks the target."""

from collections.abc import Sequence

from pragcli.metrics.uncertainty import Measure


def credit(scores: Sequence[float]) -> float:
    """1 if the first candidate wins; a tie is a guess among the winners."""
    best = max(scores)
    return (scores[0] == best) / list(scores).count(best)


def accuracy(heard: Sequence[Sequence[float]]) -> Measure:
    return Measure.mean_of([credit(scores) for scores in heard])
