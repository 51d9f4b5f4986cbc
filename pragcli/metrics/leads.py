"""Tests a system's lead over a baseline.

A test is given by its intervals alone. Its p-value is the lowest level at which the interval leaves
out zero, so the two can't disagree.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_DOWN, Context
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import stdtrit

from pragcli.metrics.uncertainty import Measure

LEVEL = 0.05
# Five clusters all favour one of two equal systems once in 16 times, which is more than the level.
FEWEST_CLUSTERS = 6
RESAMPLES = 2**14 - 1

Interval = tuple[float, float]

_DIGITS = 5  # rounding keeps leads that cancel from counting as tiny wins
_SMALLEST_P = 1e-15
_DRAWS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Lead:
    """Holds a difference, and gives its interval at any level, such as 0.05 for 95%.

    The ends are infinite at a level that the data are too few to reach.
    """

    difference: float
    interval: Callable[[float], Interval]

    @cached_property
    def p(self) -> float | None:
        """The two-sided p-value, or None if no outcome could have been a finding."""
        if math.isinf(self.interval(LEVEL)[0]):
            return None
        holds_zero, leaves_it_out = _SMALLEST_P, 1.0
        for _ in range(50):
            low, high = self.interval(level := math.sqrt(holds_zero * leaves_it_out))
            if low <= 0 <= high:
                holds_zero = level
            else:
                leaves_it_out = level
        return leaves_it_out

    def summary(self) -> dict[str, Any]:
        """Return the difference, its 95% interval and its p-value, rounded for output."""
        return {"difference": round(self.difference, 4)} | _rounded(self.interval(LEVEL), self.p)


def paired_bootstrap(system: Measure, baseline: Measure, seed: int) -> Lead:
    """Return the system's lead on the same trials, by a wild bootstrap of their clusters.

    Flipping the signs of some clusters' leads lowers the total just when those clusters' own mean
    is positive. So the means of random sets of clusters give the interval (Hartigan 1969).
    """
    leads = Measure(system.per_trial() - baseline.per_trial(), scale=1, clusters=system.clusters)
    totals, sizes = _sums_of_subsets(leads.cluster_sums(), seed).T
    means = np.sort((totals[sizes > 0] / sizes[sizes > 0]).round(_DIGITS))

    def interval(level: float) -> Interval:
        rank = math.ceil(level / 2 * (len(means) + 1)) - 1
        return (means[rank - 1], means[-rank]) if rank else (-math.inf, math.inf)

    return Lead(leads.value(), interval)


def t_test(difference: float, error: float, degrees_of_freedom: float) -> Lead:
    """Return a lead whose error has been estimated, by Student's t."""

    def interval(level: float) -> Interval:
        reach = -stdtrit(degrees_of_freedom, level / 2) * error
        return difference - reach, difference + reach

    return Lead(difference, interval)


def lead_over_seeds(ours: Sequence[Measure], theirs: Sequence[Measure], seed: int | None) -> Lead:
    """Return the mean lead of several runs, whose measures hold one score for each trial.

    With the `seed` of a bootstrap, the runs share their trials, which are a second source of
    chance. Each side of the interval then combines the two sources' as errors combine.
    """
    leads = [a.per_trial() - b.per_trial() for a, b in zip(ours, theirs, strict=True)]
    means, count = np.round([each.mean() for each in leads], _DIGITS), len(leads)
    mean, error = float(means.mean()), float(means.std(ddof=1)) / math.sqrt(count)
    if seed is None:
        if not np.ptp(means):  # leads that tie by luck prove little, so the trials' error stands in
            within = (
                Measure(x, scale=1, clusters=m.clusters) for x, m in zip(leads, ours, strict=True)
            )
            error = math.hypot(*(each.sem() for each in within)) / count
        return t_test(mean, error, count - 1)
    of_seeds = t_test(mean, error, count - 1)
    system, baseline = (
        Measure(np.mean([m.per_trial() for m in side], axis=0), scale=1, clusters=side[0].clusters)
        for side in (ours, theirs)
    )
    of_trials = paired_bootstrap(system, baseline, seed)

    def interval(level: float) -> Interval:
        ends = np.array([of_seeds.interval(level), of_trials.interval(level)])
        below, above = np.hypot(*(ends - mean))
        return round(mean - below, 9), round(mean + above, 9)

    return Lead(mean, interval)


def corrected(leads: Mapping[str, Lead]) -> dict[str, dict[str, Any]]:
    """Return each lead's summary, and also its interval and p-value under Holm's correction.

    That interval has the level of the step at which Holm's procedure accepts the lead or stops.
    """
    ranked = sorted((lead.p, name) for name, lead in leads.items() if lead.p is not None)
    adjusted, left, p_holm = {}, len(ranked), 0.0
    for place, (p, name) in enumerate(ranked):
        p_holm = min(1.0, max(p_holm, p * (len(ranked) - place)))
        adjusted[name] = _rounded(leads[name].interval(LEVEL / left), p_holm)
        left -= p_holm < LEVEL
    untested = dict.fromkeys(("low", "high", "p"))
    return {
        name: lead.summary() | {f"{k}_holm": v for k, v in adjusted.get(name, untested).items()}
        for name, lead in leads.items()
    }


def why_untested(clusters: int) -> str | None:
    """Return why trials in so many clusters give no interval and no p-value, if they don't."""
    if clusters >= FEWEST_CLUSTERS:
        return None
    return (
        f"There is no interval or p-value, as a test needs {FEWEST_CLUSTERS} independent clusters "
        f"of trials, and these form {clusters}."
    )


def _rounded(interval: Interval, p: float | None) -> dict[str, float | None]:
    """Round so that no end becomes zero, and no p-value rises to the level."""
    low, high = (None if math.isinf(end) else float(f"{end:.6g}") + 0.0 for end in interval)
    return {
        "low": low,
        "high": high,
        "p": p and float(Context(3, ROUND_DOWN).create_decimal(str(p))),
    }


def _sums_of_subsets(rows: np.ndarray, seed: int) -> np.ndarray:
    """Return the sums of every subset of the rows, or of random subsets if there are too many."""
    if 2 ** (count := len(rows)) <= RESAMPLES + 1:
        return (np.arange(2**count)[:, None] >> np.arange(count) & 1) @ rows
    rng = np.random.default_rng(abs(seed))
    parts = np.array_split(rows, math.ceil(count * RESAMPLES / _DRAWS_AT_ONCE))
    return np.sum([rng.integers(2, size=(RESAMPLES, len(p)), dtype=bool) @ p for p in parts], 0)
