"""Write docs/reference.md from the help texts of the command line. `make docs` runs this.

`typer utils docs` is not used, because it cuts each command's summary short, shows Python types
and drops the groups of commands.
"""

import inspect
from collections import Counter
from itertools import groupby
from pathlib import Path

import typer

from pragcli.cli import app

INTRODUCTION = """\
# Command reference

<!-- Do not edit this page. Change the options.py of the command, and run `make docs`. -->

This page is generated from the texts that `pragcap COMMAND --help` prints. An option that several
commands have is explained once, under [Shared options](#shared-options)."""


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


def shown(command):
    """Return the arguments and options that a command's help lists."""
    return [parameter for parameter in command.params if not parameter.hidden]


def row(parameter):
    return spelling(parameter), parameter.help or ""


def shared_rows(commands):
    """Return the rows that several commands have, each flag in its commonest meaning."""
    counts = Counter(row(p) for each in commands for p in shown(each) if not is_argument(p))
    meanings = {}
    for (typed, meaning), count in counts.most_common():
        if count > 1:
            meanings.setdefault(typed.strip("`").split()[0], (typed, meaning))
    return sorted(meanings.values())


def section(name, command, shared):
    """Return the section of one command: its help, its own options and its shared ones' names."""
    parameters = sorted(shown(command), key=lambda parameter: not is_argument(parameter))
    own = [row(p) for p in parameters if row(p) not in shared]
    flags = [
        f"`{flag}`" for p in parameters if row(p) in shared for flag in (*p.opts, *p.secondary_opts)
    ]
    return [
        f"### {name}",
        inspect.cleandoc(command.help),
        *([table(["argument or option", "meaning"], own)] if own else []),
        f"Shared: {', '.join(flags)}.",
    ]


def reference():
    """Return the whole page."""
    commands = typer.main.get_command(app).commands
    shared = shared_rows(commands.values())
    parts = [INTRODUCTION]
    for title, group in groupby(commands.items(), lambda entry: entry[1].rich_help_panel):
        parts.append(f"## {title}")
        for name, command in group:
            parts += section(name, command, shared)
    parts += ["## Shared options", table(["option", "meaning"], shared)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), "utf-8", newline="\n")
