"""Chooses which of a run's sweeps and trainings the report plots."""

from pragcli.experiment.choice import comparable_sweeps
from pragcli.experiment.overview import summary
from pragcli.report import plots
from pragcli.report.page import Plot
from pragcli.store.files import read_jsonl
from pragcli.store.run import Run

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
        for name, content in plots.sweep_plots(comparable_sweeps(run, sweep)).items()
    ]


def training_plots(run: Run) -> list[Plot]:
    """Return the training curves of each current model."""
    return [
        Plot(
            f"{model.path.name} ({summary(model)})",
            plots.training_plot(read_jsonl(model.path / "history.jsonl"), model.facts["measure"]),
        )
        for model in run.current("models")
    ]
