"""The `pragcap` command line. A command's code is imported only when it runs."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from pragcli.cli.commands import PANELS, RECORDS
from pragcli.cli.failures import PlainFailures, StrictCommand, show_messages
from pragcli.cli.flags import as_typer_command
from pragcli.cli.output import print_line
from pragcli.core.allocator import collect_garbage_rarely, reuse_freed_memory

app = typer.Typer(
    cls=PlainFailures,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for panel, commands in PANELS.items():
    for record, run in commands.items():
        declare = app.command(record.command, cls=StrictCommand, rich_help_panel=panel)
        declare(as_typer_command(record, run, RECORDS))


def _show_version(asked: bool) -> None:
    if asked:
        print_line(f"pragcap {version('pragcli')}")
        raise typer.Exit


@app.callback()
def pragcap(
    context: typer.Context,
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Captions that say what sets a photo apart from its look-alikes.

    `pragcap COMMAND --help` gives a command's options and an example.
    """
    show_messages(context.invoked_subcommand)


def main() -> None:
    reuse_freed_memory()
    collect_garbage_rarely()
    # Redirected results are JSONL, which is UTF-8 whatever the locale.
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="pragcap")
