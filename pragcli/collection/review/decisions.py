"""Makes the revisions by which a person decides on a caption, and takes a decision back."""

from collections.abc import Iterable, Sequence
from uuid import uuid4

from pydantic import BaseModel, Field

from pragcli.collection.revisions import REVIEWED, Revision, RowChange, rows_by_cell
from pragcli.collection.table import WARNING, is_reviewed
from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.tables.editing import EditableTable


class RowState(BaseModel):
    """Holds the cells of a row that a review changes."""

    caption: str = Field(max_length=limits.CAPTION_CHARACTERS)
    reviewed: bool
    warning: str = Field(default="", max_length=limits.CAPTION_CHARACTERS)

    @classmethod
    def of_row(cls, table: EditableTable, row: int) -> "RowState":
        caption, warning = (table.text(row, column) for column in ("caption", WARNING))
        return cls.model_construct(
            caption=caption, reviewed=is_reviewed(table, row), warning=warning
        )


class Conflict(UserError):
    """Reports that a row was changed in the file after the page showed it."""


def accept(table: EditableTable, rows: Iterable[int], caption: str) -> Revision:
    """Give rows a caption, mark them as reviewed, and take off their warnings."""
    wanted, changes = RowState(caption=caption, reviewed=True), []
    for row in rows:
        if (state := RowState.of_row(table, row)) != wanted:
            cells = {REVIEWED: "yes"} | ({WARNING: None} if state.warning else {})
            cells |= {"caption": caption} if state.caption != caption else {}
            changes.append(RowChange.make(table, row, cells))
    return Revision(changes=changes, decision=uuid4().hex)


def take_back(table: EditableTable, revisions: Sequence[Revision], decision: str) -> Revision:
    """Undo a decision in the rows that still hold it, or raise `Conflict` if none does."""
    rows = rows_by_cell(table)
    made = (change for each in revisions if each.decision == decision for change in each.changes)
    changes = [
        RowChange.make(table, row, undoing.cells_due(table, row))
        for undoing in map(RowChange.reversed, made)
        for row in undoing.rows_before(table, rows)
    ]
    if not changes:
        raise Conflict("That row has been changed since your decision, so nothing was undone.")
    return Revision(changes=changes, undoes=decision)


def last_decision(table: EditableTable, revisions: Sequence[Revision]) -> Revision | None:
    """Return the latest decision that can still be taken back."""
    rows, undone = rows_by_cell(table), {each.undoes for each in revisions}
    standing = (
        each
        for each in reversed(revisions)
        if each.decision and each.decision not in undone
        if any(change.reversed().rows_before(table, rows) for change in each.changes)
    )
    return next(standing, None)
