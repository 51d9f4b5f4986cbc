"""Defines the `report` command."""

from importlib.metadata import version

from pragcli.core.errors import output_suffix
from pragcli.core.files import export, refuse_to_replace, write_text
from pragcli.core.progress import log
from pragcli.items.workspace import Workspace
from pragcli.options.resolving import command
from pragcli.report import tables
from pragcli.report.answers import answers, meanings
from pragcli.report.gallery import Gallery
from pragcli.report.gallery_rows import gallery_rows
from pragcli.report.options import ReportOptions
from pragcli.report.page import render
from pragcli.report.run_plots import sweep_plots, training_plots, truth_plots
from pragcli.report.status import summary
from pragcli.run.directory import Facts, Run
from pragcli.run.results import saved_results
from pragcli.study.results import with_studies


@command(ReportOptions)
def write_report(options: ReportOptions) -> Facts:
    """Write one HTML file of the run's results, curves and captions, and export its table.

    Returns:
        The path of the `report`, its size in `bytes`, and the paths of the exported `tables`.

    Example:
        >>> pragcli.write_report(run="runs/birds", out="birds.html")["report"]
    """
    if options.out is not None:
        output_suffix(options.out, (".html", ".htm"))
        refuse_to_replace(options.out, options.force)
    workspace = Workspace(options.run)
    about = [summary(workspace.data), summary(workspace.encoding)]
    results, outdated = saved_results(workspace.run)
    if outdated:
        log.warning("Left out results that are out of date: %s.", ", ".join(outdated))
    judged = with_studies(workspace.run, results)
    exports, truth = tables.exports(judged) if judged else {}, truth_plots(judged)
    rows, not_in_gallery = gallery_rows(workspace.run, results)
    page = render(
        title=workspace.run.path.resolve().name,
        about=[*about, f"pragcap {version('pragcli')}"],
        drawn=(workspace.run.path / "drawn-birds").is_dir(),
        answers=answers(workspace, results),
        results=judged,
        truth=truth,
        lacks_truth=workspace.kind.content == "image" and not truth,
        meanings=meanings(workspace, judged),
        exports=exports,
        sweeps=sweep_plots(workspace.run),
        training=training_plots(workspace.run),
        sections=Gallery(workspace, options).sections(rows),
        not_in_gallery=not_in_gallery,
        outdated=outdated,
        all_outdated=_all_outdated(workspace.run),
    )
    for name, text in exports.items():
        write_text(workspace.run.path / "tables" / name, text)
    path = options.out or workspace.run.path / "report.html"
    export(path, page, force=True)
    written = [str(workspace.run.path / "tables" / name) for name in exports]
    return {"report": str(path), "bytes": path.stat().st_size, "tables": written}


def _all_outdated(run: Run) -> list[str]:
    """Return the kinds of work of which the run has some, but none that is current."""
    kinds = ("models", "sweeps", "captions")
    return [kind for kind in kinds if run.all(kind) and not run.current(kind)]
