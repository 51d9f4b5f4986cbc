"""Orders a table's captions for review, and writes each decision into the table."""

from pathlib import Path
from threading import Lock
from typing import Any

from pragcli.collection.matching import FoundPhotos
from pragcli.collection.review.decisions import Conflict, RowState, accept, last_decision, take_back
from pragcli.collection.review.novelty import Novelty, caption_key
from pragcli.collection.revisions import Revision, RowChange
from pragcli.collection.table import CaptionTable, normal
from pragcli.core.errors import UserError
from pragcli.core.files import fingerprint
from pragcli.core.text import tidy
from pragcli.tables.editing import EditableTable

_LOOK_ALIKES, _CANDIDATES = 6, 9

Reply = dict[str, Any]


class NoSuchRow(UserError):
    """Reports that a photo, or its row, is not there."""


class ReviewQueue:
    """Serves one table to any number of requests at once, always as the file now stands."""

    def __init__(self, table: CaptionTable, images: Path | None) -> None:
        self._table, self._images, self._lock = table, images, Lock()
        self._order: dict[str, None] = {}  # a photo keeps its place, so Back outlasts a reload
        self._shown: dict[str, Path] = {}
        self._load(table.read())
        self._novelty = Novelty(table.notes, self._keys.values())

    def listing(self) -> Reply:
        """Return the photos, from those with a warning or the highest risk to the reviewed."""
        with self._lock:
            self._load(self._table.read())
            self._order |= dict.fromkeys(sorted(self._found.deciding, key=self._urgency))
            return self._summaries([name for name in self._order if name in self._keys]) | {
                "table": self._table.path.name,
                "table_id": fingerprint(str(normal(self._table.path))),
                "missing": len(self._found.missing),
            }

    def card(self, name: str) -> Reply:
        """Return all that the page shows of a photo."""
        with self._lock:
            self._follow(self._table.read())
            state, written = self._state(name), self._written(name)
            if not self._found.photos[name].is_file():
                raise NoSuchRow(f"The photo {name} is no longer there.")
            made = self._changes().get(name, [])
            offered = [written.get("caption"), *(c.after["caption"] for c in reversed(made))]
            offered += [*written.get("candidates", ())]
            offered += [written.get("literal") or self._cell(name, "literal")]
            candidates = [text for text in dict.fromkeys(offered) if text and text != state.caption]
            return {
                "image": name,
                "state": state.model_dump(),
                "confidence": self._found.chance(name, "confidence"),
                "risk": self._found.chance(name, "risk"),
                "doubt": self._found.estimate(name, "doubt"),
                "duplicates": self._duplicates(name),
                "candidates": candidates[:_CANDIDATES],
                "look_alikes": [
                    {"image": other, "caption": self._cell(other, "caption")}
                    for other in self._look_alikes(name)
                ],
            }

    def decide(self, name: str, was: RowState, caption: str) -> Reply:
        """Accept a caption for a photo and its duplicates, unless the row is not as it `was`."""
        if not (caption := tidy(caption)):
            raise UserError("The caption is empty. Type one, or skip the photo.")
        names: list[str] = []

        def edit(stored: EditableTable) -> list[Revision]:
            self._follow(stored)
            present = self._state(name)
            if present not in (was, RowState(caption=caption, reviewed=True)):
                raise Conflict(
                    f"The row of {name} was changed in the file meanwhile, so nothing was saved. "
                    "It is shown as it now stands."
                )
            names[:] = [name, *self._duplicates(name)]
            rows = [row for each in names for row in self._found.rows[each]]
            alike = [row for row in rows if stored.text(row, "caption") == present.caption]
            return [accept(stored, alike, caption)]

        with self._lock:
            self._table.change(edit)
            self._novelty.remember(self._keys.values())
            return self._summaries(names)

    def undo(self, decision: str) -> Reply:
        """Take a decision back."""
        with self._lock:
            revisions = self._table.revisions
            self._follow(self._table.change(lambda t: [take_back(t, revisions.read(), decision)]))
            undone = next(each for each in revisions.read() if each.decision == decision)
            return self._summaries(self._names_in(undone))

    def photo(self, name: str) -> Path | None:
        """Return the file of a photo that has a row, or that a card has shown."""
        return self._found.photos.get(name) or self._shown.get(name)

    def _load(self, stored: EditableTable) -> None:
        self._history_stamp = self._table.history_stamp()
        self._stored, self._found = stored, FoundPhotos(self._table, self._images, stored)
        self._entries = self._found.history.entries
        self._keys = {n: caption_key(n, self._entries.get(n)) for n in self._found.deciding}
        self._name_by_cell = {
            str(stored.exact_value(row, "image")): name
            for name, rows in self._found.rows.items()
            for row in rows
        }

    def _follow(self, stored: EditableTable) -> None:
        """Take up whatever a spreadsheet or `describe` has written."""
        if stored is not self._stored or self._table.history_stamp() != self._history_stamp:
            self._load(stored)

    def _summaries(self, names: list[str]) -> Reply:
        """Return what the list shows of some photos, and the decision that Undo would take back."""
        changes = self._changes()

        def summary(name: str) -> Reply:
            state = self._state(name)
            first = changes[name][0].before["caption"] if name in changes else state.caption
            original = tidy(str(self._written(name).get("caption") or first or ""))
            is_new = self._novelty.is_new(self._keys[name])
            flags = {"edited": state.caption != original, "new": is_new}
            return (
                {"image": name, "risk": self._found.chance(name, "risk")}
                | state.model_dump()
                | flags
            )

        last = last_decision(self._stored, self._table.revisions.read())
        decided = self._names_in(last) if last else []
        undo = {"decision": last.decision, "image": decided[0]} if last and decided else None
        return {"photos": list(map(summary, names)), "undo": undo}

    def _names_in(self, revision: Revision) -> list[str]:
        names = (self._name_by_cell.get(change.name) for change in revision.changes)
        return list(dict.fromkeys(filter(None, names)))

    def _changes(self) -> dict[str, list[RowChange]]:
        """Return what decisions have changed in each photo's row."""
        changes: dict[str, list[RowChange]] = {}
        for revision in self._table.revisions.read():
            for change in revision.changes if revision.decision else ():
                changes.setdefault(self._name_by_cell.get(change.name, ""), []).append(change)
        return changes

    def _state(self, name: str) -> RowState:
        if name not in self._found.deciding:
            raise NoSuchRow(f"{self._table.path.name} has no row for {name}, or its photo is gone.")
        return RowState.of_row(self._stored, self._found.deciding[name])

    def _cell(self, name: str, column: str) -> str:
        row = self._found.deciding.get(name)
        return "" if row is None else self._stored.text(row, column)

    def _written(self, name: str) -> dict[str, Any]:
        entry = self._entries.get(name)
        return (entry and entry.description) or {}

    def _named(self, name: str, column: str) -> list[str]:
        """Return the photos that a row names in a column, by its history if it has one."""
        written, row = self._written(name), self._found.deciding[name]
        cell = written[column] if written else self._stored.value(row, column)
        names = cell if isinstance(cell, list) else str(cell or "").split(" | ")
        return [str(each) for each in names if each]

    def _duplicates(self, name: str) -> list[str]:
        """Return the copies of a photo that have its caption, and so take its decision."""
        caption = self._cell(name, "caption")
        copies = (other for other in self._named(name, "duplicates") if other in self._keys)
        return [other for other in copies if self._cell(other, "caption") == caption]

    def _look_alikes(self, name: str) -> list[str]:
        """Return the nearest photos that are still there, and then those with the same caption."""
        entry, caption = self._entries.get(name), self._cell(name, "caption")
        others = [*((entry and entry.look_alikes) or self._named(name, "distractors"))]
        others += [other for other in self._keys if self._cell(other, "caption") == caption != ""]
        same = {name, *self._named(name, "duplicates")}
        found: dict[str, Path] = {}
        for other in others:
            if (
                len(found) < _LOOK_ALIKES
                and other not in same
                and (path := self._found.find(other))
            ):
                found[other] = path
        self._shown |= found
        return list(found)

    def _urgency(self, name: str) -> tuple[bool, bool, float, float]:
        state = self._state(name)
        risk, confidence = (self._found.chance(name, each) for each in ("risk", "confidence"))
        is_done = state.reviewed and not state.warning
        return is_done, not state.warning, -(risk or 0), 1 if confidence is None else confidence
