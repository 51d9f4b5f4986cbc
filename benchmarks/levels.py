"""Simulates equal systems, and counts how often a comparison finds a difference at the 5% level."""

import numpy as np
import typer
from tabulate import tabulate

from pragcli.metrics.leads import corrected, lead_over_seeds, paired_bootstrap
from pragcli.metrics.ratings import Ratings, paired_difference
from pragcli.metrics.uncertainty import Measure


def _clusters(count):
    """Return each trial's cluster. They hold 2 to 8 trials."""
    return np.repeat(np.arange(count), 2 + 2 * (np.arange(count) % 4))


def _accuracy(rng, clusters, luck):
    return Measure.mean_of(luck + rng.normal(size=len(clusters)) > -0.5).clustered(clusters)


def one_run(rng, count, rows=1):
    """Each system is lucky in its own clusters."""
    clusters = _clusters(count)
    luck = rng.normal(size=(rows + 1, count))
    baseline, *others = (_accuracy(rng, clusters, each[clusters]) for each in luck)
    return [paired_bootstrap(other, baseline, rng.integers(2**32)) for other in others]


def seeds(rng, runs, count, spread, share_trials=True):
    """Each system is also lucky in its own seeds, by `spread` on the probit scale."""
    clusters = _clusters(count)

    def system():
        luck = rng.normal(size=(1 if share_trials else runs, count))[:, clusters]
        return [_accuracy(rng, clusters, x) for x in luck + rng.normal(0, spread, (runs, 1))]

    return [lead_over_seeds(system(), system(), rng.integers(2**32) if share_trials else None)]


def study(rng, raters, pairs, quota):
    """Raters, pairs and each method's captions differ."""
    who = np.repeat(np.arange(raters), quota)
    what = np.concatenate([rng.choice(pairs, quota, replace=False) for _ in range(raters)])
    method = np.arange(len(who)) % 2
    ease = rng.normal(0, 0.5, raters)[who] + rng.normal(0, 0.7, pairs)[what]
    right = ease + rng.normal(0.6, 0.3, (pairs, 2))[what, method] > rng.normal(size=len(who))
    ratings = (Ratings(*(x[method == m] for x in (right, what, who))) for m in (0, 1))
    return [paired_difference(*ratings)]


DESIGNS = {
    "6 clusters": (one_run, 6),
    "10 clusters": (one_run, 10),
    "100 clusters": (one_run, 100),
    "30 clusters, any of 4 rows after Holm's correction": (one_run, 30, 4),
    "3 seeds, each on its own 30 clusters": (seeds, 3, 30, 0.3, False),
    "2 seeds that matter much, on the same 100 clusters": (seeds, 2, 100, 1),
    "3 seeds that matter much, on the same 100 clusters": (seeds, 3, 100, 1),
    "5 seeds that matter little, on the same 10 clusters": (seeds, 5, 10, 0.1),
    "5 seeds that matter little, on the same 100 clusters": (seeds, 5, 100, 0.1),
    "a study of 5 raters and 20 pairs": (study, 5, 20, 20),
    "a study of 30 raters and 100 pairs": (study, 30, 100, 30),
}


def simulate(design, times):
    """Return, for each simulation, the corrected test of each row."""
    rng, (draw, *sizes) = np.random.default_rng(0), DESIGNS[design]
    return [list(corrected(dict(enumerate(draw(rng, *sizes)))).values()) for _ in range(times)]


def false_findings(simulations):
    return 100 * np.mean([any(test["p_holm"] < 0.05 for test in tests) for tests in simulations])


def main(times: int = 2000):
    rows = [[design, false_findings(simulate(design, times))] for design in DESIGNS]
    print(tabulate(rows, ["design", "false findings, %"], "github", floatfmt=".1f"))


if __name__ == "__main__":
    typer.run(main)
