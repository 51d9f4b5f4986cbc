"""Saving the plots of a run's sweeps."""

from pathlib import Path

from pragcli.captioning.choice import comparable_sweeps
from pragcli.core.files import write_bytes
from pragcli.report import plots
from pragcli.run.directory import Artifact, Run


def save_sweep_plots(run: Run, newest: Artifact) -> list[Path]:
    """Plot the newest sweep with those that were measured as it was, and return the files."""
    stem, paths = f"{newest.options['trials']}-{newest.options['split']}", []
    for name, picture in plots.sweep_plots(comparable_sweeps(run, newest)).items():
        write_bytes(path := run.path / "plots" / f"{stem}-{name}.png", picture.png)
        paths.append(path)
    return paths
