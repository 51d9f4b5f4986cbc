"""Brings changes into a table that the user may be editing, at a bounded share of the time.

A spreadsheet saves the table as it was when it was opened, which undoes whatever was written since.
So each change names the state of the row that it replaces, and all are offered again whenever
another program has saved. A row that is back in that state takes the change again. A row in any
other state holds the user's work, and stays. What has been saved is recorded as revisions, which
outlast the run.
"""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pragcli.collection.naming import Rows, rows_by_image
from pragcli.collection.revisions import REVIEWED, Revision, RowChange
from pragcli.collection.table import (
    OUR_WARNINGS,
    WARNING,
    CaptionTable,
    History,
    is_reviewed,
)
from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.run.user_cache import trim_cache
from pragcli.tables.editing import EditableTable

# Saving takes longer as the table grows. Waiting this many times as long keeps the total linear.
_WORK_BETWEEN_SAVES = 20
# These are added to a table that lacks them. Any other that the user has removed stays away.
_ADDED_IF_NEEDED = ("image", "caption", "duplicates", WARNING)


class CaptionState(NamedTuple):
    """Holds the cells by which a user makes a row their own."""

    caption: str = ""
    is_reviewed: bool = False

    @classmethod
    def of_row(cls, table: EditableTable, row: int) -> "CaptionState":
        return cls(table.text(row, "caption"), is_reviewed(table, row))


class Change(NamedTuple):
    """Fills cells of those rows of a photo that have no caption, or a state that it `replaces`."""

    name: str
    replaces: Sequence[CaptionState]
    cells: Mapping[str, Any]
    written_before: Mapping[str, Any]  # by pragcap; anything else in those cells is the user's


class Saver:
    """Collects changes, and writes them together with the history."""

    def __init__(self, table: CaptionTable, history: History, anew: bool) -> None:
        self._table, self._history, self._anew = table, history, anew
        self.discarded: Mapping[str, str] = {}  # pragcap's captions in a table that is replaced
        self._renames: Mapping[str, str] = {}
        self._captions_before_renames: Mapping[str, str] = {}
        self._changes: list[Change] = []
        self._saved: EditableTable | None = None  # as the last save left it
        self._saved_changes = 0
        self._due, self._has_warned = 0.0, False

    def rename(self, names: Mapping[str, str], captions: Mapping[str, str]) -> None:
        """Give rows, which have these captions, new names. Changes use the new ones."""
        self._renames = names
        self._captions_before_renames = {old: captions[old] for old in names if old in captions}

    def add(self, change: Change) -> None:
        self._changes.append(change)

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

    def save(self) -> EditableTable | None:
        """Save now and return the table, if there is one yet, or raise `UserError`."""
        if self._anew and not self._changes:
            return None
        try:
            self._saved = self._table.change(self._apply, self._history, self._anew)
        except PermissionError as error:
            raise UserError(
                f"{self._table.path} can't be written ({error.strerror}). If it is open in another "
                "program, close it. The new captions are kept, and the same command adds them."
            ) from None
        self._saved_changes, self._anew = len(self._changes), False
        return self._saved

    def _apply(self, table: EditableTable) -> list[Revision]:
        is_untouched, made = table is self._saved, []
        renamed = self._rename(table) if self._renames and not is_untouched else []
        rows, is_new = rows_by_image(table, self._history.entries), not table.has("image")
        for change in self._changes[self._saved_changes if is_untouched else 0 :]:
            if change.name not in rows and "image" in change.cells:
                rows[change.name] = [table.append()]
            for row in rows.get(change.name, ()):
                state = CaptionState.of_row(table, row)
                if not state.caption or state in change.replaces:
                    filled = _fill(table, row, change, is_new)
                    made += (
                        self._worth_recording(filled, is_new) if "caption" in change.cells else []
                    )
        return [Revision(changes=renamed), Revision(changes=made)]

    def _worth_recording(self, made: RowChange, is_new_table: bool) -> list[RowChange]:
        """Return a change that replaces a caption, or adds a row that some copy can lack."""
        caption = made.after["caption"]
        if made.before:
            return [made] if made.before["caption"] not in (None, "", caption) else []
        if (old := self.discarded.get(made.name, caption)) != caption:
            before = {"image": made.name, "caption": old, REVIEWED: None}
            after = before | {"caption": caption}
            return [RowChange(before=before, after=after)]
        return [] if is_new_table else [made]

    def _rename(self, table: EditableTable) -> list[RowChange]:
        rows = rows_by_image(table, self._renames)
        before = self._captions_before_renames
        after = {self._renames[old]: caption for old, caption in before.items()}
        # Photos may have swapped their names, and a second renaming would swap them back.
        is_done = _likeness(table, rows, before) <= _likeness(table, rows, after)
        if self._saved is not None and is_done:
            return []
        return [
            RowChange.make(table, row, {"image": new})
            for old, new in self._renames.items()
            for row in rows.get(old, ())
        ]


def _likeness(table: EditableTable, rows: Rows, captions: Mapping[str, str]) -> int:
    """Count the names that a table has, and once more those that have these captions."""
    return sum(
        1 + any(table.text(row, "caption") == caption for row in rows[name])
        for name, caption in captions.items()
        if name in rows
    )


def _fill(table: EditableTable, row: int, change: Change, is_new: bool) -> RowChange:
    cells = {}
    for column, value in change.cells.items():
        # A spreadsheet has no good place for the list of candidates.
        is_needed = is_new and column not in (REVIEWED, "candidates" * table.is_flat)
        if not (table.has(column) or is_needed or (value and column in _ADDED_IF_NEEDED)):
            continue
        if (text := table.text(row, column)) and column != "image":
            is_ours = column == WARNING and text.startswith(OUR_WARNINGS)
            if not (is_ours or table.holds(row, column, value, change.written_before.get(column))):
                table.loses_users_text = True
        cells[column] = value
    return RowChange.make(table, row, cells)
