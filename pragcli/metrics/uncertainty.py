"""Gives a metric's value and standard error, by whole clusters of trials."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

RESAMPLES = 1000


@dataclass(frozen=True)
class Measure:
    """Holds a metric's statistics for each trial, so that they can be resampled."""

    rows: np.ndarray  # [trials] scores to average, or [trials, statistics] for `combine`
    combine: Callable[[np.ndarray], float] | None = None  # from the statistics' sums
    scale: float = 100
    clusters: np.ndarray | None = None  # each trial's; by default every trial is its own

    @classmethod
    def mean_of(cls, scores: Sequence[float], scale: float = 100) -> "Measure":
        """Return the measure that averages one score per trial."""
        return cls(np.asarray(scores, dtype=float), scale=scale)

    @classmethod
    def ratio_of(cls, pairs: np.ndarray, scale: float = 100) -> "Measure":
        """Return the measure that divides the first column's sum by the second's."""
        return cls(pairs, lambda sums: sums[0] / max(sums[1], 1), scale)

    def clustered(self, clusters: Sequence[int] | np.ndarray) -> "Measure":
        """Return the same measure, with trials of one cluster always resampled together."""
        return replace(self, clusters=np.asarray(clusters))

    def among(self, trials: Sequence[int]) -> "Measure":
        """Return the same measure on the trials with these indices."""
        clusters = None if self.clusters is None else self.clusters[list(trials)]
        return replace(self, rows=self.rows[list(trials)], clusters=clusters)

    def value(self) -> float:
        return self.of_sums(self._statistics.sum(axis=0))

    def of_sums(self, sums: np.ndarray) -> float:
        """Return the metric from the sums of some trials' statistics."""
        return self.scale * float(self.combine(sums) if self.combine else sums[0] / sums[1])

    def cluster_sums(self) -> np.ndarray:
        """Return the sums of each cluster's statistics, [clusters, statistics]."""
        places, statistics = self._places, self._statistics
        sums = np.zeros((places.max() + 1, statistics.shape[1]), statistics.dtype)
        np.add.at(sums, places, statistics)
        return sums

    def sem(self) -> float:
        """Return the standard error, by bootstrap if the metric is not a mean."""
        if (count := len(sums := self.cluster_sums())) < 2:
            return 0.0
        if self.combine is not None:
            return _bootstrap_error(lambda drawn: self.of_sums(sums[drawn].sum(axis=0)), count)
        totals, sizes = sums.T
        deviations = (totals - sizes * totals.sum() / sizes.sum()) / sizes.sum()
        return self.scale * math.sqrt(count / (count - 1) * np.square(deviations).sum())

    def summary(self) -> dict[str, float]:
        return {"value": round(self.value(), 4), "sem": round(self.sem(), 4)}

    def per_trial(self) -> np.ndarray:
        """Return a score for each trial whose mean is the metric, and varies as the metric does.

        For a metric of the whole set, these are the jackknife's pseudo-values.
        """
        if self.combine is None:
            return self.scale * self.rows
        total = self.rows.sum(axis=0)
        with np.errstate(all="ignore"):
            without = np.nan_to_num([self.of_sums(total - row) for row in self.rows])
        return self.value() + (len(without) - 1) * (without.mean() - without)

    @property
    def _statistics(self) -> np.ndarray:
        return self.rows if self.combine else np.stack([self.rows, np.ones(len(self.rows))], axis=1)

    @property
    def _places(self) -> np.ndarray:
        if self.clusters is None:
            return np.arange(len(self.rows))
        return np.unique(self.clusters, return_inverse=True)[1]


def effective_count(clusters: np.ndarray) -> float:
    """Return how many equally large clusters would give a mean as steady as these do."""
    sizes = np.unique(clusters, return_counts=True)[1]
    return float(sizes.sum() ** 2 / np.square(sizes).sum())


def _bootstrap_error(statistic: Callable[[np.ndarray], float], count: int) -> float:
    with np.errstate(all="ignore"):
        values = stats.bootstrap(
            (np.arange(count),),
            statistic,
            n_resamples=RESAMPLES,
            batch=50,
            vectorized=False,
            method="percentile",
            rng=0,
        ).bootstrap_distribution
    return float(np.nanstd(values, ddof=1)) * math.sqrt(count / (count - 1))
