"""Brings changes into a table that the user may be editing, at a bounded share of the time."""

import time
from dataclasses import dataclass, field
from typing import Any

from pragcli.collection.table import REVIEWED, WARNING, CaptionTable, History, rows_by_image
from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.core.text import tidy
from pragcli.data.editing import EditableTable
from pragcli.store.user_cache import trim_cache

# Saving takes longer as the table grows. Waiting this many times as long keeps the total linear.
_WORK_BETWEEN_SAVES = 20
# These are added to a table that lacks them. Any other that the user has removed stays away.
_ADDED_IF_NEEDED = ("image", "caption", "duplicates", WARNING)


@dataclass
class _Change:
    replaces: str  # the caption that the row had; any other is the user's, and stays
    cells: dict[str, Any] = field(default_factory=dict)


class Saver:
    """Collects changes, and writes them together with the history."""

    def __init__(self, table: CaptionTable, history: History, anew: bool) -> None:
        self._table, self._history, self._anew = table, history, anew
        self._renames: dict[str, str] = {}
        self._changes: dict[str, _Change] = {}
        self._due, self._has_warned = 0.0, False

    def rename(self, names: dict[str, str]) -> None:
        """Give rows new names, all at once. Later changes use the new ones."""
        self._renames = names

    def change(self, name: str, replaces: str, cells: dict[str, Any]) -> None:
        """Fill cells of a row, unless the user changes its caption first."""
        self._changes.setdefault(name, _Change(replaces)).cells.update(cells)

    def save_if_due(self) -> None:
        """Save, unless that was done lately. A table that is locked is left for later."""
        if (began := time.monotonic()) < self._due:
            return
        try:
            self.save()
        except UserError as error:
            if not self._has_warned:
                log.warning("%s", error)
            self._has_warned = True
        trim_cache()
        self._due = time.monotonic() + _WORK_BETWEEN_SAVES * (time.monotonic() - began)

    def save(self) -> None:
        """Save now, or raise `UserError`."""
        if self._anew and not self._changes:
            return
        try:
            self._table.change(self._apply, self._history, self._anew)
        except PermissionError as error:
            raise UserError(
                f"{self._table.path} can't be written ({error.strerror}). If it is open in another "
                "program, close it. The new captions are kept, and the same command adds them."
            ) from None
        self._renames, self._changes, self._anew = {}, {}, False

    def _apply(self, table: EditableTable) -> None:
        for row in range(len(table) if self._renames else 0):
            if new := self._renames.get(str(table.value(row, "image"))):
                table.set(row, "image", new)
        rows, is_new = rows_by_image(table), not table.has("image")
        for name, change in self._changes.items():
            if name not in rows and "caption" not in change.cells:
                continue  # the user has just deleted the row
            row = rows[name] if name in rows else table.append()
            expected = ("", change.replaces, tidy(change.cells.get("caption", "")))
            if table.text(row, "caption") not in expected:
                continue
            for column, value in change.cells.items():
                # A spreadsheet has no good place for the list of candidates.
                is_needed = is_new and column not in (REVIEWED, "candidates" * table.is_flat)
                if table.has(column) or is_needed or (value and column in _ADDED_IF_NEEDED):
                    table.set(row, column, value)
