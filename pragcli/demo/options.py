"""Declares the options of `pragcap demo`."""

from pathlib import Path

from pragcli.options import shared
from pragcli.options.record import Options, option


class DemoOptions(Options):
    """Run a whole experiment on drawn birds, with no download.

    Example: `pragcap demo`
    """

    command = "demo"

    run: Path = option(
        Path("runs/demo"), "A run directory of its own.", env="PRAGCAP_RUN", group=shared.RUNNING
    )
    device: str = shared.DEVICE
    force: bool = shared.FORCE
