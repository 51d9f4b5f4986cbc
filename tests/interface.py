"""Describe what programs may rely on: public names, their arguments, flags and routes.

`python -m tests.interface > tests/released/COMMIT.json` records the interface of a release.
"""

import dataclasses
import inspect
import json
import re
from pathlib import Path
from typing import Protocol

import typer

import pragcli
from pragcli.cli import app


def _default(value):
    if value is inspect.Parameter.empty:
        return "(required)"
    return "(a function)" if callable(value) else repr(value)


def _public(thing):
    if isinstance(thing, type) and {Exception, Protocol} & {*thing.__mro__}:
        return {"arguments": {}, "members": []}
    arguments = {
        name: {
            "kind": argument.kind.name,
            "place": place if argument.kind == argument.POSITIONAL_OR_KEYWORD else None,
            "default": _default(argument.default),
        }
        for place, (name, argument) in enumerate(inspect.signature(thing).parameters.items())
    }
    members = dir(thing) if dataclasses.is_dataclass(thing) else ()
    return {"arguments": arguments, "members": [m for m in members if not m.startswith("_")]}


def _flags(command):
    return {
        spelling: {
            "required": option.required,
            "default": repr(option.default),
            "switch": bool(getattr(option, "is_flag", False)),
            "variable": option.envvar,
        }
        for option in command.params
        for spelling in (*option.opts, *option.secondary_opts)
    }


def interface():
    server = (Path(pragcli.__file__).parent / "study/server.py").read_text("utf-8")
    return {
        "python": {name: _public(getattr(pragcli, name)) for name in pragcli.__all__},
        "commands": {
            name: _flags(command) for name, command in typer.main.get_command(app).commands.items()
        },
        "routes": [" ".join(route) for route in re.findall(r'@app\.(get|post)\("(.*?)"', server)],
    }


if __name__ == "__main__":
    print(json.dumps(interface(), indent=1))
