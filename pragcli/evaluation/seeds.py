"""Summarises runs that differ only in their seed."""

from collections.abc import Mapping, Sequence

import numpy as np

from pragcli.core.errors import UserError, format_list
from pragcli.core.files import fingerprint
from pragcli.core.sequences import grouped
from pragcli.evaluation.comparing import Rows, caveat, choose_rows, comparison_of, measures_of
from pragcli.evaluation.lineage import Lineage
from pragcli.metrics.leads import corrected, lead_over_seeds
from pragcli.metrics.signature import judging_parts
from pragcli.metrics.uncertainty import Measure
from pragcli.run.directory import Facts, Run
from pragcli.run.results import saved_results, trial_scores, trials_of

Measures = Mapping[str, Sequence[Mapping[str, Measure]]]  # by row, by run and by metric


def summarize_seeds(
    runs: Sequence[Run], names: Sequence[str], baseline: str | None, seed: int
) -> Facts:
    """Return each row's mean and spread over the runs, and its paired lead over the baseline."""
    if len({run.path.resolve() for run in runs}) < len(runs):
        raise UserError("A run is named twice.")
    saved = [saved_results(run)[0] for run in runs]
    common = {name: row for name, row in saved[0].items() if all(name in rows for rows in saved)}
    offered = saved[0] if names or baseline else common
    baseline, *others = choose_rows(runs[0], offered, names, baseline)
    others = [name for name in others if names or name in common]
    chosen, pairs = [baseline, *others], list(zip(runs, saved, strict=True))
    for run, rows in pairs:
        choose_rows(run, rows, others, baseline)
        _require_alike(runs[0], saved[0], run, rows, chosen)
    measures = {name: [measures_of(run, rows[name]) for run, rows in pairs] for name in chosen}
    _refuse_copies(runs, saved, measures)
    stored = [found for run, rows in pairs if (found := trial_scores(run, rows[baseline]))]
    share_trials = all((s.ids, s.clusters) == (stored[0].ids, stored[0].clusters) for s in stored)
    summary: dict[str, Facts] = {name: {} for name in chosen}
    for metric in measures[baseline][0]:
        having = [name for name in chosen if all(metric in each for each in measures[name])]
        by_run = {name: [each[metric] for each in measures[name]] for name in having}
        for name in having:
            summary[name][metric] = _spread([measure.value() for measure in by_run[name]])
        if baseline in having:
            theirs, bootstrap = by_run[baseline], seed if share_trials else None
            leads = {n: lead_over_seeds(by_run[n], theirs, bootstrap) for n in having[1:]}
            for name, test in corrected(leads).items():
                gaps = [a.value() - b.value() for a, b in zip(by_run[name], theirs, strict=True)]
                summary[name][metric] |= test | {"difference_sd": _spread(gaps)["sd"]}
    paths = [str(run.path) for run in runs]
    comparison = comparison_of(baseline, saved[0][baseline], summary, runs=paths)
    return comparison | (caveat(stored[0]) if share_trials else {})


def _spread(values: Sequence[float]) -> Facts:
    mean, sd = float(np.mean(values)), float(np.std(values, ddof=1))
    return {"mean": round(mean, 4), "sd": round(sd, 4), "values": np.round(values, 4).tolist()}


def _refuse_copies(runs: Sequence[Run], saved: Sequence[Rows], measures: Measures) -> None:
    """Raise `UserError` if two runs have the same seeds, or a result would count twice."""
    baseline, *others = measures
    metrics = {n: sorted(set.intersection(*map(set, each))) for n, each in measures.items()}

    def same_scores(names: Sequence[str]) -> list[list[int]]:
        def of_scores(run: int) -> str:
            scores = [measures[n][run][m].rows.tolist() for n in names for m in metrics[n]]
            return fingerprint(scores)

        return list(grouped(range(len(runs)), of_scores).values())

    def seeds(run: int) -> str:
        return fingerprint([Lineage(runs[run], saved[run][name]).seeds for name in measures])

    groups = same_scores(list(measures))
    # A lead that no seed changes is tested as in one run. One that only some runs repeat is a copy.
    groups += [g for name in others for g in same_scores([baseline, name]) if len(g) < len(runs)]
    if all("captions" in rows[name] for rows in saved for name in measures):
        groups += grouped(range(len(runs)), seeds).values()
    if copies := next((group for group in groups if len(group) > 1), None):
        raise UserError(
            f"{format_list(str(runs[run].path) for run in copies)} have the same seeds or the same "
            "scores, so they are one result and not several. Name only one of them, or train or "
            "decode each with its own `seed`."
        )


def _require_alike(first: Run, its_rows: Rows, run: Run, rows: Rows, names: Sequence[str]) -> None:
    for name in names:
        ours, theirs = _conditions(its_rows[name]), _conditions(rows[name])
        differing = [part for part in ours if ours[part] != theirs[part]]
        if not differing:
            differing = Lineage(first, its_rows[name]).differences(Lineage(run, rows[name]))
        if differing:
            raise UserError(
                f"{first.path} and {run.path} differ in more than their seed: the row '{name}' "
                f"has other {format_list(differing)}."
            )


def _conditions(row: Facts) -> Facts:
    method = row.get("settings", {}).get("method")
    return {"trials": trials_of(row), "judge": judging_parts(row["signature"]), "method": method}
