"""Chooses which of a run's results, sweeps and trainings the report plots."""

from collections.abc import Mapping
from pathlib import Path

from pragcli.captioning.choice import comparable_sweeps
from pragcli.core.files import parse_json, read_text
from pragcli.core.sequences import grouped
from pragcli.evaluation.judging import listener_in
from pragcli.report import plots
from pragcli.report.page import Plot
from pragcli.report.status import summary
from pragcli.run.directory import Facts, Run
from pragcli.run.results import trials_of

_TRUTHS = ("true", "chair_s", "support", "clip_score")
_SUBTITLES = {
    "lambda": "against λ",
    "alpha": "against α",
    "samples": "against the number of samples",
    "tradeoff": "success against caption quality",
}


def sweep_plots(run: Run) -> list[Plot]:
    """Return the plots of the newest sweeps on each set of trials."""
    newest = {
        tuple(sweep.options[name] for name in ("trials", "split", "count", "signature")): sweep
        for sweep in run.current("sweeps")
    }
    return [
        Plot(f"{trials}, {split}: {_SUBTITLES.get(name, name.replace('-', ' ', 1))}", content)
        for (trials, split, *_), sweep in newest.items()
        for name, content in plots.sweep_plots(comparable_sweeps(run, sweep), narrow=True).items()
    ]


def truth_plots(results: Mapping[str, Facts]) -> list[Plot]:
    """Return a plot of accuracy against truth for each set of trials and each listener."""
    found = []
    judged = (row for row, scores in results.items() if "accuracy" in scores["metrics"])
    alike = grouped(
        judged, lambda row: (trials_of(results[row]), listener_in(results[row]["signature"]))
    )
    for (place, listener), names in alike.items():
        rows = {name: results[name]["metrics"] for name in names}
        if truths := [name for name in _TRUTHS if any(name in each for each in rows.values())]:
            title = ", ".join(filter(None, place)) + f": accuracy against truth, by {listener}"
            found.append(Plot(title.removeprefix(": "), plots.truth_plot(rows, truths)))
    return found


def training_plots(run: Run) -> list[Plot]:
    """Return the training curves of each current model."""
    return [
        Plot(
            f"{model.path.name} ({summary(model)})",
            plots.training_plot(_history(model.path / "history.jsonl"), model.facts["measure"]),
        )
        for model in run.current("models")
    ]


def _history(path: Path) -> list[Facts]:
    return [parse_json(path, line, n) for n, line in enumerate(read_text(path).splitlines(), 1)]
