"""The `pragcap` command line: declarations and output. A step is imported only when it runs."""

import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from pragcli.cli import collection, comparing, experiment, people, prep, rsa, start, trials
from pragcli.cli.failures import CheckedCommand, PlainFailures, show_messages
from pragcli.cli.output import print_line
from pragcli.core.allocator import collect_garbage_rarely, reuse_freed_memory

app = typer.Typer(
    cls=PlainFailures,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)

_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Start here": (start.describe, start.pick, start.demo, start.status),
    "Look after a collection": (collection.review, collection.audit, collection.export),
    "1. Prepare data": (
        prep.check_data,
        prep.prep_cub,
        prep.prep_coco,
        prep.prep_images,
        prep.prep_regions,
        prep.prep_colors,
        prep.prep_tuna,
        prep.prep_text,
    ),
    "2. Make trials": (trials.build_justify, trials.mine_pairs, trials.build_issues),
    "3. Train, decode and score": (
        experiment.train,
        experiment.sweep_lambda,
        experiment.decode,
        experiment.score,
        comparing.compare,
    ),
    "4. Show people": (people.report, people.study),
    "Without a run": (rsa.rsa,),
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(cls=CheckedCommand, rich_help_panel=panel)(command)


def _show_version(asked: bool) -> None:
    if asked:
        print_line(f"pragcap {version('pragcli')}")
        raise typer.Exit


@app.callback()
def pragcap(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Captions that say what sets a photo apart from its look-alikes.

    `pragcap COMMAND --help` gives a command's options and an example.
    """
    show_messages()


def main() -> None:
    reuse_freed_memory()
    collect_garbage_rarely()
    # Redirected results are JSONL, which is UTF-8 whatever the locale.
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="pragcap")
