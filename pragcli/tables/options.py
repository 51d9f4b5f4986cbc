"""Declares the option that names the columns of a user's table."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from pragcli.options.record import Options, option
from pragcli.tables.columns import naming_columns


def column_option(*names: str) -> Any:
    """Return the option `column` of a command whose tables have these columns."""
    text = f"Which column is the {' or '.join(names)}. With no header, give its number."
    return option({}, text, choices=names, placeholder="NAME=HEADER")


class TableOptions(Options):
    """Applies a command's `column` to every table that it reads."""

    column: dict[str, str]

    def applied(self) -> AbstractContextManager:
        return naming_columns(self.column) if self.column else nullcontext()
