"""The `report` command."""

from importlib.metadata import version
from pathlib import Path

from pragcli.commands.status import summary
from pragcli.core import limits
from pragcli.core.errors import within
from pragcli.core.progress import log
from pragcli.data.workspace import Workspace
from pragcli.experiment.choice import comparable_sweeps
from pragcli.models.loading import Models
from pragcli.report import plots, tables
from pragcli.report.gallery import Gallery
from pragcli.report.page import Plot, render
from pragcli.store.files import export, read_jsonl, refuse_to_replace, write_text
from pragcli.store.results import saved_results
from pragcli.store.run import Facts, Run

_PLOTTED = {
    "lambda": "against λ",
    "alpha": "against α",
    "samples": "against the number of samples",
    "tradeoff": "success against caption quality",
}


def write_report(
    *,
    run: Path | str | None = None,
    out: Path | str | None = None,
    limit: int = 60,
    explain: bool = True,
    trust_remote_code: bool = False,
    device: str = "cpu",
    force: bool = False,
) -> Facts:
    """Write one HTML file of the run's results, curves and captions, and its table beside it."""
    within("--limit", limit, 1, limits.COUNT)
    if out is not None:
        refuse_to_replace(Path(out), force)
    space = Workspace(run)
    about = [summary(space.data), summary(space.encoding)]
    results, outdated = saved_results(space.run)
    if outdated:
        log.warning("Left out results that are out of date: %s.", ", ".join(outdated))
    exports = tables.exports(results) if results else {}
    page = render(
        title=space.run.path.resolve().name,
        about=[*about, f"pragcap {version('pragcli')}"],
        drawn=(space.run.path / "drawn-birds").is_dir(),
        results=results,
        exports=exports,
        sweeps=_sweep_plots(space.run),
        training=_training_plots(space.run),
        sections=Gallery(Models(space, device, trust_remote_code), limit, explain).sections(
            results
        ),
    )
    for name, text in exports.items():
        write_text(space.run.path / "tables" / name, text)
    path = space.run.path / "report.html" if out is None else Path(out)
    export(path, page, force=True)
    written = [str(space.run.path / "tables" / name) for name in exports]
    return {"report": str(path), "bytes": path.stat().st_size, "tables": written}


def _sweep_plots(run: Run) -> list[Plot]:
    newest = {
        tuple(sweep.options[name] for name in ("trials", "split", "count", "signature")): sweep
        for sweep in run.current("sweeps")
    }
    return [
        Plot(f"{trials}, {split}: {_PLOTTED[name]}", content)
        for (trials, split, *_), sweep in newest.items()
        for name, content in plots.sweep_plots(comparable_sweeps(run, sweep)).items()
    ]


def _training_plots(run: Run) -> list[Plot]:
    return [
        Plot(
            f"{model.path.name} ({summary(model)})",
            plots.training_plot(read_jsonl(model.path / "history.jsonl"), model.facts["measure"]),
        )
        for model in run.current("models")
    ]
