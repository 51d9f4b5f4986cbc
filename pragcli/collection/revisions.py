"""Records what pragcap changes in a table, and puts it back when an older copy is saved over it.

A spreadsheet's save undoes every revision since the table was opened there, whereas a person who
changes a row back leaves the later revisions standing. So a copy is dated to the revision from
which it differs in the fewest cells, and only those after that one are made again.
"""

from collections.abc import Container, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from pragcli.core.errors import UserError
from pragcli.core.files import write_jsonl
from pragcli.core.sequences import grouped
from pragcli.core.text import tidy
from pragcli.run.journal import append_to_journal, read_journal
from pragcli.tables.editing import EditableTable

Cells = dict[str, Any]

REVIEWED = "reviewed"
_STATE = ("caption", REVIEWED)  # the cells by which a user makes a row their own
_MISSING_ROW = 1e-6  # people delete rows in bulk, so any changed cell says more of a copy's age


class RowChange(BaseModel):
    """Holds a row's name, its state and its changed cells. `before` is empty for a new row."""

    before: Cells
    after: Cells

    @classmethod
    def make(cls, table: EditableTable, row: int, cells: Mapping[str, Any]) -> "RowChange":
        """Fill cells of a row, and return the record of that."""
        kept = {"image": _name(table, row)} | {c: table.value(row, c) for c in _STATE}
        before = {column: table.value(row, column) for column in cells} | kept
        for column, value in cells.items():
            table.set(row, column, value)
        after = kept | dict(cells) | {"image": _name(table, row)}
        return cls(before=before if kept["image"] else {}, after=after)

    @property
    def name(self) -> str:
        return str(self.after["image"])

    @property
    def is_renaming(self) -> bool:
        return self.before.get("image", self.name) != self.name

    def reversed(self) -> "RowChange":
        return RowChange(before=self.after, after=self.before)

    def rows_before(self, table: EditableTable, rows: Mapping[str, list[int]]) -> list[int]:
        """Return the rows that are in the state that this change replaced."""
        named = rows.get(self.before.get("image", ""), [])
        return [r for r in named if all(_holds(table, r, c, self.before[c]) for c in _STATE)]

    def cells_due(self, table: EditableTable, row: int) -> Cells:
        """Return the cells to fill, which leaves out any that a person has changed."""
        return {
            column: value
            for column, value in self.after.items()
            if _holds(table, row, column, self.before.get(column))
            and not _holds(table, row, column, value)
        }


class Revision(BaseModel):
    """Holds changes that were saved together."""

    changes: list[RowChange]
    decision: str | None = None  # an id, if a person made them in the review
    undoes: str | None = None  # the id of the decision that they take back


class RevisionLog:
    """Keeps a table's revisions in a journal. Whoever writes must hold the table's lock."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._revisions: list[Revision] = []
        self._read_at: tuple[int, int] | None = None

    def stamp(self) -> tuple[int, int] | None:
        """Return a value that changes whenever the journal does."""
        if not self._path.exists():
            return None
        return (status := self._path.stat()).st_mtime_ns, status.st_size

    def read(self) -> list[Revision]:
        if (stamp := self.stamp()) != self._read_at:
            try:
                self._revisions = list(map(Revision.model_validate, read_journal(self._path)))
            except ValidationError:
                raise UserError(f"{self._path} is damaged. Delete it; the table stays.") from None
            self._read_at = stamp
        return self._revisions

    def add(self, revision: Revision) -> None:
        revisions = self.read()
        append_to_journal(self._path, revision.model_dump(exclude_defaults=True))
        self._revisions, self._read_at = [*revisions, revision], self.stamp()

    def forget(self, names: Container[str]) -> None:
        """Drop the changes of some rows."""
        kept = [
            each.model_copy(update={"changes": [c for c in each.changes if c.name not in names]})
            for each in self.read()
        ]
        write_jsonl(self._path, (each.model_dump(exclude_defaults=True) for each in kept))

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)


def rows_by_cell(table: EditableTable) -> dict[str, list[int]]:
    """Return the rows under each name, exactly as the file spells it."""
    return grouped(range(len(table)), lambda row: _name(table, row))


def put_back(table: EditableTable, revisions: Sequence[Revision]) -> int:
    """Make the revisions again that an older copy lacks, and return how many rows that changed."""
    rows, changed = rows_by_cell(table), set()
    decided = {change.name for each in revisions if each.decision for change in each.changes}
    lacks = [sum(_lack(table, rows, c, decided) for c in each.changes) for each in revisions]
    differences = list(accumulate(lacks, initial=0))
    age = min(reversed(range(len(differences))), key=differences.__getitem__)
    for revision, lack in zip(revisions[age:], lacks[age:], strict=True):
        for change in revision.changes:
            if change.is_renaming:  # names may have been swapped, and must not be swapped back
                due = rows.get(change.before["image"], []) if lack > 0 else []
            elif not change.before and change.name in decided and change.name not in rows:
                due = rows[change.name] = [table.append()]
            else:
                due = change.rows_before(table, rows)
            for row in due:
                RowChange.make(table, row, change.cells_due(table, row))
                changed.add(row)
        if any(change.is_renaming for change in revision.changes):
            rows = rows_by_cell(table)
    return len(changed) if table.is_changed else 0


def taken_back(table: EditableTable, revisions: Sequence[Revision]) -> set[str]:
    """Return the rows that are still in an earlier state after `put_back`, as a person wants."""
    rows = rows_by_cell(table)
    changes = (c for each in revisions for c in each.changes if c.before and not c.is_renaming)
    return {
        name
        for name, made in grouped(changes, lambda change: change.name).items()
        if not made[-1].reversed().rows_before(table, rows)
        and any(change.rows_before(table, rows) for change in made)
    }


def _lack(
    table: EditableTable, rows: Mapping[str, list[int]], change: RowChange, decided: set[str]
) -> float:
    """Return by how many cells the table is nearer to the state before a change than after it."""
    if not change.before:
        return -1 if change.name in rows else _MISSING_ROW * (change.name in decided)

    def distance(cells: Cells) -> int:
        each_row = (
            sum(not _holds(table, row, column, value) for column, value in cells.items())
            for row in rows.get(cells["image"], ())
        )
        return min(each_row, default=len(cells))

    return distance(change.after) - distance(change.before)


def _name(table: EditableTable, row: int) -> str:
    return str(table.exact_value(row, "image") or "")


def _holds(table: EditableTable, row: int, column: str, value: Any) -> bool:
    if column == "image":
        return _name(table, row) == (value or "")
    if column == "caption":  # where a change of case is an edit
        return table.text(row, column) == tidy(str(value or ""))
    if value in (None, "", []):
        return table.value(row, column) in (None, "", [])
    return table.value(row, column) == value or table.holds(row, column, value)
