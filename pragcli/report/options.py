"""Declares the options of `pragcap report` and `pragcap status`."""

from pathlib import Path

from pragcli.options import shared
from pragcli.options.record import Options, option


class StatusOptions(Options):
    """Show what a run holds, and the next command.

    Example: `pragcap status --run runs/demo`
    """

    command = "status"

    run: Path = shared.RUN


class ReportOptions(Options):
    """Write one HTML file with a run's results, curves and captions.

    It opens offline. The results are also written as CSV, Markdown and LaTeX.

    Example: `pragcap report --out birds.html`
    """

    command = "report"

    out: Path | None = option(None, "The file to write. Default: report.html in the run.")
    limit: int = option(
        60, "Trials of each set in the gallery: a random sample.", between=shared.POSITIVE
    )
    explain: bool = option(
        True, "Shade the words, which loads the speakers.", flag="--explain/--no-explain"
    )
    trust_remote_code: bool = shared.TRUST_REMOTE_CODE
    run: Path = shared.RUN
    device: str = shared.DEVICE
    force: bool = shared.FORCE
