"""Gives intervals for people's ratings, which share raters and share pairs of photos."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.power import NormalIndPower
from statsmodels.stats.proportion import proportion_confint, proportion_effectsize
from statsmodels.stats.sandwich_covariance import cov_cluster

from pragcli.core.sequences import distinct
from pragcli.metrics.leads import Interval, Lead, t_test
from pragcli.metrics.uncertainty import effective_count

Part = tuple[float, float]  # a variance, and its degrees of freedom


@dataclass(frozen=True)
class Ratings:
    """Holds outcomes between 0 and 1, with who gave each and of what.

    Attributes:
        values: The outcomes.
        pairs: The pair of photos, or the one photo, that each is about.
        raters: Who gave each.
        second_panel: The same figure laid out by the answers of other raters who also went into it.
    """

    values: Sequence[float]
    pairs: Sequence[Hashable]
    raters: Sequence[Hashable]
    second_panel: "Ratings | None" = None


def share_with_interval(ratings: Ratings) -> dict[str, float]:
    """Return the mean in per cent, its standard error and its 95% interval.

    The interval is Wilson's for as many independent answers as these are worth, a number that
    follows Korn and Graubard (1998).
    """
    count, share = len(ratings.values), float(np.mean(ratings.values))
    variance, freedom = _pooled(_parts(ratings, None))
    independent = share * (1 - share) / max(1, count - 1)
    if independent:
        worth = count / max(1, variance / independent)
        worth *= (stats.t.ppf(0.975, count - 1) / stats.t.ppf(0.975, freedom)) ** 2
    else:  # equal answers don't show how far they go together, so each pair counts once
        worth = effective_count(_numbered(ratings.pairs))
    worth = min(worth, count)
    low, high = proportion_confint(share * worth, worth, method="wilson")
    figure = {
        "value": share,
        "sem": math.sqrt(max(variance, independent)),
        "low": low,
        "high": high,
    }
    return {part: round(100 * float(value), 4) for part, value in figure.items()}


def paired_difference(ours: Ratings, theirs: Ratings) -> Lead:
    """Return our lead in points."""
    variance, freedom = _pooled(_parts(ours, theirs))
    value, baseline = float(np.mean(ours.values)), float(np.mean(theirs.values))
    if variance < 1e-12:  # Agresti and Caffo's stands in, as a few equal answers prove little
        smoothed = [((sum(r.values) + 1) / (n := len(r.values) + 2), n) for r in (ours, theirs)]
        variance = sum(p * (1 - p) / n for p, n in smoothed)
    lead = t_test(100 * (value - baseline), 100 * math.sqrt(variance), freedom)

    def interval(level: float) -> Interval:
        low, high = lead.interval(level)
        return max(-100, low), min(100, high)

    return Lead(lead.difference, interval)


def answers_needed(points: float) -> int:
    """Return how many independent answers for each of two methods find such a lead 80% of the time.

    That is at the 5% level, and around 50%, where a lead is hardest to find.
    """
    effect = proportion_effectsize(0.5 + points / 200, 0.5 - points / 200)
    return math.ceil(NormalIndPower().solve_power(effect, alpha=0.05, power=0.8))


def _parts(ours: Ratings, theirs: Ratings | None) -> list[Part]:
    """Return what pairs and raters add to the variance of a mean, or of a difference of two."""
    groups = [ours] if theirs is None else [ours, theirs]
    values = np.concatenate([np.asarray(each.values, float) for each in groups])
    pairs = _numbered([pair for each in groups for pair in each.pairs])
    raters = _numbered([rater for each in groups for rater in each.raters])
    design = np.ones((len(values), len(groups)))
    design[len(ours.values) :, -1] = 0
    if len(values) <= len(groups):
        return [(0, 1), (0, 1)]
    fit = OLS(values, design).fit()

    def clustered(labels: np.ndarray) -> Part:
        variance = cov_cluster(fit, labels)[-1, -1] if labels.any() else 0
        return float(variance), max(1, effective_count(labels) - 1)

    # Clustering both ways counts twice what each answer adds alone (Cameron et al. 2011).
    by_rater, alone = clustered(raters), clustered(_numbered(list(zip(pairs, raters, strict=True))))
    parts = [clustered(pairs), (max(0, by_rater[0] - alone[0]), by_rater[1])]
    if ours.second_panel is not None:
        parts.append(_parts(ours.second_panel, theirs and theirs.second_panel)[1])
    return parts


def _pooled(parts: Sequence[Part]) -> Part:
    """Return the sum of variances, with Satterthwaite's degrees of freedom."""
    variance = sum(part for part, _ in parts)
    if not variance:
        return 0, parts[0][1]
    return variance, variance**2 / sum(part**2 / freedom for part, freedom in parts)


def _numbered(labels: Sequence[Hashable]) -> np.ndarray:
    return np.array(distinct(labels)[1])
