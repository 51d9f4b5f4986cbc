"""Summarises runs that differ only in their seed."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pragcli.core.errors import UserError, format_list
from pragcli.core.progress import log
from pragcli.experiment.comparing import Rows, choose_rows, measures_of
from pragcli.metrics.signature import judging_parts
from pragcli.metrics.uncertainty import Measure, holm, t_test
from pragcli.store.results import saved_results, trial_scores, trials_of
from pragcli.store.run import Facts, Run


def summarize_seeds(runs: Sequence[Run], names: Sequence[str], baseline: str | None) -> Facts:
    """Return each row's mean and spread over the runs, and its paired lead over the baseline."""
    if len({run.path.resolve() for run in runs}) < len(runs):
        raise UserError("A run is named twice.")
    saved = [saved_results(run)[0] for run in runs]
    common = {name: row for name, row in saved[0].items() if all(name in rows for rows in saved)}
    baseline, *others = chosen = choose_rows(
        runs[0], saved[0] if names or baseline else common, names, baseline
    )
    if not names:
        baseline, *others = chosen = [name for name in chosen if name in common or name == baseline]
    for run, rows in zip(runs, saved, strict=True):
        choose_rows(run, rows, others, baseline)
        _require_alike(runs[0], saved[0], run, rows, chosen)
    pairs = list(zip(runs, saved, strict=True))
    measures = {name: [measures_of(run, rows[name]) for run, rows in pairs] for name in chosen}
    stored = [found for run, rows in pairs if (found := trial_scores(run, rows[baseline]))]
    share_trials = all((s.ids, s.clusters) == (stored[0].ids, stored[0].clusters) for s in stored)
    summary: dict[str, Facts] = {name: {} for name in chosen}
    for metric in measures[baseline][0]:
        having = [name for name in chosen if all(metric in each for each in measures[name])]
        by_run = {name: [each[metric] for each in measures[name]] for name in having}
        for name in having:
            summary[name][metric] = _spread([measure.value() for measure in by_run[name]])
        if baseline in having:
            tests = {n: _paired(by_run[n], by_run[baseline], share_trials) for n in having[1:]}
            for name, p in zip(tests, holm([t["p"] for t in tests.values()]), strict=True):
                summary[name][metric] |= tests[name] | {"p_holm": p}
    return {
        "baseline": baseline,
        "runs": [str(run.path) for run in runs],
        "n": saved[0][baseline]["n"],
        "trials": list(trials_of(saved[0][baseline])),
        "signature": saved[0][baseline]["signature"],
        "correction": "holm",
        "rows": summary,
    } | ({"warning": stored[0].warning} if stored[0].warning else {})


def _spread(values: Sequence[float]) -> Facts:
    found = {"mean": np.mean(values), "sd": np.std(values, ddof=1)}
    return {k: round(float(v), 4) for k, v in found.items()} | {
        "values": np.round(values, 4).tolist()
    }


def _paired(ours: Sequence[Measure], theirs: Sequence[Measure], share_trials: bool) -> Facts:
    """Test the mean lead. Trials that all runs share are a second source of chance."""
    leads = [a.rows - b.rows for a, b in zip(ours, theirs, strict=True)]
    means = [float(each.mean()) for each in leads]
    parts = [(float(np.var(means, ddof=1)) / len(means), len(means) - 1.0)]
    if share_trials:
        by_trial = Measure(np.mean(leads, axis=0), scale=1, clusters=ours[0].clusters)
        parts.append((by_trial.sem() ** 2, by_trial.degrees_of_freedom()))
    variance = sum(part for part, _ in parts)
    freedom = variance**2 / sum(part**2 / df for part, df in parts) if variance else 1  # Welch's
    test = t_test(float(np.mean(means)), math.sqrt(variance), freedom)
    return test | {"difference_sd": round(float(np.std(means, ddof=1)), 4)}


def _require_alike(first: Run, its_rows: Rows, run: Run, rows: Rows, names: Sequence[str]) -> None:
    def conditions(row: Facts) -> list[Any]:
        method = row.get("settings", {}).get("method")
        return [trials_of(row), judging_parts(row["signature"]), method]

    for name in names:
        if conditions(its_rows[name]) != conditions(rows[name]):
            raise UserError(
                f"The row '{name}' has other trials, another judge or another method in {run.path} "
                f"than in {first.path}, so they differ in more than their seed."
            )
        ours, theirs = dict(_options(first, its_rows[name])), dict(_options(run, rows[name]))
        if differing := sorted(k for k in ours.keys() & theirs.keys() if ours[k] != theirs[k]):
            log.warning(
                "Besides the seed, '%s' differs between %s and %s in %s.",
                *(name, first.path, run.path, format_list(differing)),
            )


def _options(run: Run, made: Facts) -> Iterator[tuple[str, Any]]:
    """Yield the options of all that went into a row, except seeds."""
    for name in made.get("needs", ()):
        if artifact := run.find(name):
            label = "captions" if name.startswith("captions/") else name
            yield from _flattened(label, artifact.options)
            yield from _options(run, {"needs": artifact.manifest.needs})


def _flattened(prefix: str, options: Facts) -> Iterator[tuple[str, Any]]:
    for key, value in options.items():
        if isinstance(value, dict):
            yield from _flattened(prefix, value)
        elif key != "seed":
            yield f"{prefix} {key}", value
