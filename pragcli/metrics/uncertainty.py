"""Gives a metric's value, standard error and paired comparisons, by whole clusters of trials."""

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

    def degrees_of_freedom(self) -> float:
        """Return one less than the number of equally large clusters that these are worth."""
        return max(1.0, effective_count(self._places) - 1)

    def sem(self) -> float:
        """Return the standard error, by bootstrap if the metric is not a mean."""
        if (count := len(sums := self.cluster_sums())) < 2:
            return 0.0
        if self.combine is not None:
            return _bootstrap_error(lambda drawn: self.of_sums(sums[drawn].sum(axis=0)), count, 0)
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


def paired_bootstrap(system: Measure, baseline: Measure, seed: int) -> dict[str, float]:
    """Return the system's lead on the same trials, its 95% interval and a two-sided p-value.

    The bootstrap gives the lead's standard error. Student's t then allows for few clusters.
    """
    ours, theirs = system.cluster_sums(), baseline.cluster_sums()

    def lead(drawn: np.ndarray) -> float:
        return system.of_sums(ours[drawn].sum(axis=0)) - baseline.of_sums(theirs[drawn].sum(axis=0))

    error = _bootstrap_error(lead, len(ours), seed)
    found = t_test(system.value() - baseline.value(), error, system.degrees_of_freedom())
    # Even if every cluster in which they differ favours one system, coin tosses do that this often.
    differing = int((~np.isclose(ours, theirs)).any(axis=1).sum())
    return found | {"p": max(found["p"], round(min(1, 2.0 ** (1 - differing)), 4))}


def t_test(difference: float, error: float, degrees_of_freedom: float) -> dict[str, float]:
    """Return a difference with its 95% interval and two-sided p-value, rounded for output."""
    reach = stats.t.ppf(0.975, degrees_of_freedom) * error
    if error:
        p = 2 * stats.t.sf(abs(difference) / error, degrees_of_freedom)
    else:
        p = float(math.isclose(difference, 0, abs_tol=1e-9))
    found = {"difference": difference, "low": difference - reach, "high": difference + reach}
    return {k: round(float(v), 4) for k, v in found.items()} | {"p": float(f"{p:.3g}")}


def holm(p_values: Sequence[float]) -> list[float]:
    """Return p-values adjusted so that the chance of any false finding among them is as stated."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)]
    return [float(f"{p:.3g}") for p in adjusted]


def _bootstrap_error(statistic: Callable[[np.ndarray], float], count: int, seed: int) -> float:
    with np.errstate(all="ignore"):
        values = stats.bootstrap(
            (np.arange(count),),
            statistic,
            n_resamples=RESAMPLES,
            batch=50,
            vectorized=False,
            method="percentile",
            rng=abs(seed),
        ).bootstrap_distribution
    return float(np.nanstd(values, ddof=1)) * math.sqrt(count / (count - 1))
