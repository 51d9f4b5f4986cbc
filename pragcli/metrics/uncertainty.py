"""Gives a metric's value, standard error and paired comparisons from statistics per trial."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

RESAMPLES = 1000


@dataclass(frozen=True)
class Measure:
    """Holds a metric's statistics for each trial, so that they can be resampled."""

    rows: np.ndarray  # [trials] scores to average, or [trials, statistics] for `combine`
    combine: Callable[[np.ndarray], float] | None = None  # from the statistics' sums
    scale: float = 100

    @classmethod
    def mean_of(cls, scores: Sequence[float], scale: float = 100) -> "Measure":
        """Return the measure that averages one score per trial."""
        return cls(np.asarray(scores, dtype=float), scale=scale)

    @classmethod
    def ratio_of(cls, pairs: np.ndarray, scale: float = 100) -> "Measure":
        """Return the measure that divides the first column's sum by the second's."""
        return cls(pairs, lambda sums: sums[0] / max(sums[1], 1), scale)

    def among(self, trials: Sequence[int]) -> "Measure":
        """Return the same measure on the trials with these indices."""
        return Measure(self.rows[list(trials)], self.combine, self.scale)

    def value(self, trials: np.ndarray | slice = slice(None)) -> float:
        rows = self.rows[trials]
        return self.scale * float(self.combine(rows.sum(axis=0)) if self.combine else rows.mean())

    def sem(self) -> float:
        """Return the standard error, by bootstrap if the metric is not a mean."""
        if len(self.rows) < 2:
            return 0.0
        if self.combine is None:
            return self.scale * float(stats.sem(self.rows))
        return float(_resampled(self.value, len(self.rows), seed=0).std(ddof=1))

    def summary(self) -> dict[str, float]:
        return {"value": round(self.value(), 4), "sem": round(self.sem(), 4)}


def paired_bootstrap(system: Measure, baseline: Measure, seed: int) -> dict[str, float]:
    """Return the system's lead on the same trials, its 95% interval and a two-sided p-value."""
    leads = _resampled(lambda t: system.value(t) - baseline.value(t), len(system.rows), seed)
    low, high = np.percentile(leads, [2.5, 97.5])
    crossed = min((leads <= 0).sum(), (leads >= 0).sum())
    result = {
        "difference": system.value() - baseline.value(),
        "low": low,
        "high": high,
        "p": min(1, 2 * (crossed + 1) / (RESAMPLES + 1)),
    }
    return {name: round(float(value), 4) for name, value in result.items()}


def _resampled(statistic: Callable[[np.ndarray], float], count: int, seed: int) -> np.ndarray:
    return stats.bootstrap(
        (np.arange(count),),
        statistic,
        n_resamples=RESAMPLES,
        batch=50,
        vectorized=False,
        method="percentile",
        rng=abs(seed),
    ).bootstrap_distribution
