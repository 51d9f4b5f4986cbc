"""Brings changes into a table that the user may be editing, at a bounded share of the time."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from pragcli.collection.naming import rows_by_image
from pragcli.collection.revisions import REVIEWED, Revision, RowChange
from pragcli.collection.table import OUR_WARNINGS, WARNING, CaptionTable, History, is_reviewed
from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.tables.editing import EditableTable

# Saving takes longer as the table grows. Waiting this many times as long keeps the total linear.
_WORK_BETWEEN_SAVES = 20
# These are added to a table that lacks them. Any other that the user has removed stays away.
_ADDED_IF_NEEDED = ("image", "caption", "risk", "doubt", "duplicates", WARNING)


class CaptionState(NamedTuple):
    """Holds the cells by which a user makes a row their own."""

    caption: str = ""
    is_reviewed: bool = False

    @classmethod
    def of_row(cls, table: EditableTable, row: int) -> "CaptionState":
        return cls(table.text(row, "caption"), is_reviewed(table, row))


class Change(NamedTuple):
    """Fills cells of a photo's rows. A row in any other state is the user's, and stays."""

    name: str
    replaces: CaptionState
    cells: Mapping[str, Any]
    written_before: Mapping[str, Any]  # by pragcap; anything else in those cells is the user's


class Saver:
    """Writes the `renames` and then the `pending` changes, together with the history."""

    def __init__(self, table: CaptionTable, history: History, anew: bool) -> None:
        self._table, self._history, self._anew = table, history, anew
        self.renames: Mapping[str, str] = {}
        self.pending: list[Change] = []
        self._due, self._has_warned = 0.0, False
        # A spreadsheet may bring back pragcap's captions of the table that this one replaces.
        self._discarded: dict[str, str] = {}
        if anew:
            with suppress(UserError):
                self._discarded = {name: e.caption for name, e in table.history().entries.items()}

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
        self._due = time.monotonic() + _WORK_BETWEEN_SAVES * (time.monotonic() - began)

    def save(self) -> EditableTable | None:
        """Save now and return the table, if there is one yet, or raise `UserError`."""
        if self._anew and not self.pending:
            return None
        try:
            saved = self._table.change(self._apply, self._history, self._anew)
        except PermissionError as error:
            raise UserError(
                f"{self._table.path} can't be written ({error.strerror}). If it is open in another "
                "program, close it. The new captions are kept, and the same command adds them."
            ) from None
        self.renames, self.pending, self._anew = {}, [], False
        return saved

    def _apply(self, table: EditableTable) -> list[Revision]:
        renamed = [
            RowChange.make(table, row, {"image": self.renames[old]})
            for old, rows in rows_by_image(table, self.renames).items()
            if old in self.renames
            for row in rows
        ]
        rows, is_new = rows_by_image(table, self._history.entries), not table.has("image")
        made: list[RowChange] = []
        for change in self.pending:
            if change.name not in rows and "image" in change.cells:
                rows[change.name] = [table.append()]
            discarded = CaptionState(self._discarded.get(change.name, ""))
            for row in rows.get(change.name, ()):
                state = CaptionState.of_row(table, row)
                if not state.caption or state in (change.replaces, discarded):
                    filled = _fill(table, row, change, is_new)
                    if "caption" in change.cells:
                        made += _worth_recording(filled, discarded.caption, is_new)
        return [Revision(changes=renamed), Revision(changes=made)]


def _worth_recording(made: RowChange, discarded: str, is_new_table: bool) -> list[RowChange]:
    """Return a change that replaces a caption, or adds a row that some copy can lack."""
    caption = made.after["caption"]
    if made.before:
        return [made] if made.before["caption"] not in (None, "", caption) else []
    if discarded not in ("", caption):
        before = {"image": made.name, "caption": discarded, REVIEWED: None}
        return [RowChange(before=before, after=before | {"caption": caption})]
    return [] if is_new_table else [made]


def _fill(table: EditableTable, row: int, change: Change, is_new: bool) -> RowChange:
    # A spreadsheet has no good place for the list of candidates.
    left_out = (REVIEWED, "candidates") if table.is_flat else (REVIEWED,)
    cells = {}
    for column, value in change.cells.items():
        is_needed = (is_new and column not in left_out) or (value and column in _ADDED_IF_NEEDED)
        if not (table.has(column) or is_needed):
            continue
        if (text := table.text(row, column)) and column != "image":
            is_ours = column == WARNING and text.startswith(OUR_WARNINGS)
            if not (is_ours or table.holds(row, column, value, change.written_before.get(column))):
                table.loses_users_text = True
        cells[column] = value
    return RowChange.make(table, row, cells)
