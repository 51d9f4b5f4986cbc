"""Simulates studies whose answers share raters and pairs, and counts how often intervals hold."""

import numpy as np
import typer
from scipy import stats
from tabulate import tabulate

from pragcli.metrics.ratings import Ratings, paired_difference, share_with_interval

LEVELS = (0.6, 0.9)  # of two methods, on the probit scale
SPREADS = (0.5, 0.7, 0.3)  # between raters, between pairs, and between one pair's captions


def coverage(raters, pairs, quota, studies, seed=0):
    """Return the per cent of studies in which each kind of interval holds the true value."""
    rng, held = np.random.default_rng(seed), []
    truth = 100 * stats.norm.cdf(np.array(LEVELS) / np.sqrt(1 + np.square(SPREADS).sum()))
    for _ in range(studies):
        who = np.repeat(np.arange(raters), quota)
        what = np.concatenate([rng.choice(pairs, quota, replace=False) for _ in range(raters)])
        method = np.arange(len(who)) % 2
        ease = rng.normal(0, SPREADS[0], raters)[who] + rng.normal(0, SPREADS[1], pairs)[what]
        ease += rng.normal(LEVELS, SPREADS[2], (pairs, 2))[what, method]
        right = ease > rng.normal(size=len(ease))
        first, second = (Ratings(*(x[method == m] for x in (right, what, who))) for m in (0, 1))
        share, lead = share_with_interval(first), paired_difference(second, first).summary()
        naive = stats.binomtest(first.values.sum(), len(first.values)).proportion_ci(
            method="wilson"
        )
        held.append(
            [
                naive.low <= truth[0] / 100 <= naive.high,
                share["low"] <= truth[0] <= share["high"],
                lead["low"] <= truth[1] - truth[0] <= lead["high"],
            ]
        )
    return dict(zip(("wilson", "share", "difference"), 100 * np.mean(held, axis=0), strict=True))


def main(studies: int = 1000):
    designs = [(5, 200, 80), (10, 100, 40), (30, 40, 30), (100, 400, 20)]
    rows = [[*design, *coverage(*design, studies).values()] for design in designs]
    header = ["raters", "pairs", "answers each", "plain Wilson", "a share", "a difference"]
    print(tabulate(rows, header, "github", floatfmt=".1f"))


if __name__ == "__main__":
    typer.run(main)
