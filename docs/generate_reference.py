"""Write docs/reference.md from the help texts of the command line. `make docs` runs this.

`typer utils docs` is not used, because it cuts each command's summary short, shows Python types
and drops the groups of commands.
"""

import inspect
from itertools import groupby
from pathlib import Path

import typer

from pragcli.cli import app

INTRODUCTION = """\
# Command reference

<!-- Do not edit this page. Change the options.py of the command, and run `make docs`. -->

This page is generated from the texts that `pragcap COMMAND --help` prints. The
[glossary](glossary.md) defines their terms, and [Using the commands](commands.md) explains the run
directory, resuming, limits and errors.

`pragcap --version` prints the version. `pragcap --install-completion` sets up tab completion for
your shell, and `pragcap --show-completion` prints the script that it would install."""


def table(header, rows):
    """Return a Markdown table."""
    escaped = [[cell.replace("|", r"\|") for cell in row] for row in rows]
    lines = [header, ["---"] * len(header), *escaped]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def is_argument(parameter):
    return parameter.param_type_name == "argument"


def spelling(parameter):
    """Return an argument or option as it is typed, with a placeholder for each value."""
    if is_argument(parameter):
        name = parameter.name.upper() + "..." * (parameter.nargs == -1)
        return f"`{name}`"
    values = "" if parameter.is_flag else f" {parameter.metavar}"
    return ", ".join(f"`{flag}{values}`" for flag in (*parameter.opts, *parameter.secondary_opts))


def section(name, command):
    """Return the section of one command: its help, its usage and its options."""
    shown = [parameter for parameter in command.params if not parameter.hidden]
    usage = [f"pragcap {name} [OPTIONS]"]
    for argument in filter(is_argument, shown):
        word = spelling(argument).strip("`")
        usage.append(word if "Required." in argument.help else f"[{word}]")
    rows = [[spelling(p), p.help or ""] for p in shown]
    return [
        f"### {name}",
        f"`{' '.join(usage)}`",
        inspect.cleandoc(command.help),
        *([inspect.cleandoc(command.epilog)] if command.epilog else []),
        table(["argument or option", "meaning"], rows),
    ]


def reference():
    """Return the whole page."""
    commands = typer.main.get_command(app).commands.items()
    summaries = [
        [f"[`{name}`](#{name})", " ".join(command.help.split("\n\n")[0].split())]
        for name, command in commands
    ]
    parts = [INTRODUCTION, table(["command", "what it does"], summaries)]
    for title, group in groupby(commands, lambda entry: entry[1].rich_help_panel):
        parts.append(f"## {title}")
        for name, command in group:
            parts += section(name, command)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), "utf-8", newline="\n")
