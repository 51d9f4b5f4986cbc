"""Orders a table's captions for review, and writes each decision into the table."""

from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

from pydantic import BaseModel, Field

from pragcli.collection.matching import PhotoFinder
from pragcli.collection.table import REVIEWED, WARNING, CaptionTable, is_reviewed
from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.core.text import tidy
from pragcli.data.editing import EditableTable

_LOOK_ALIKES, _CANDIDATES = 6, 9


class RowState(BaseModel):
    """Holds the cells of a row that a review changes."""

    caption: str = Field(max_length=limits.CAPTION_CHARACTERS)
    reviewed: bool
    warning: str = Field("", max_length=limits.CAPTION_CHARACTERS)


class Conflict(UserError):
    """Reports that a row was changed in the file after the page showed it."""


class ReviewQueue:
    """Serves one table to any number of requests at once."""

    def __init__(self, table: CaptionTable, images: Path | None) -> None:
        self._table, self._images, self._lock = table, images, Lock()
        self._stored = table.read()
        self._finder = PhotoFinder(table, images)
        self._rows = self._finder.rows(self._stored)
        self._shown: set[str] = set()

    def order(self) -> dict[str, Any]:
        """Return the photos, from those with a warning or the least confidence to the reviewed."""
        with self._lock:
            self._finder = PhotoFinder(self._table, self._images)
            self._index(stored := self._table.read(), anew=True)
            rows = self._rows.deciding

            def urgency(name: str) -> tuple[bool, bool, float]:
                state, chance = _state(stored, rows[name]), self._confidence(name)
                return state.reviewed, not state.warning, 1 if chance is None else chance

            names = sorted(rows, key=urgency)
            done = sum(is_reviewed(stored, rows[name]) for name in names)
            return {"table": self._table.path.name, "images": names, "reviewed": done}

    def card(self, name: str) -> dict[str, Any]:
        """Return all that the page shows of a photo."""
        with self._lock:
            stored, row = self._read(), self._row(name)
            state, written = _state(stored, row), self._written(name)
            others = written.get("distractors") or _listed(stored.value(row, "distractors"))
            others = others[:_LOOK_ALIKES]
            self._shown |= {name, *others}
            offered = [written.get("caption"), *written.get("candidates", ())]
            offered += [written.get("literal") or stored.text(row, "literal")]
            candidates = [text for text in dict.fromkeys(offered) if text and text != state.caption]
            rows = self._rows.deciding
            captions = {o: stored.text(rows[o], "caption") for o in others if o in rows}
            return {
                "image": name,
                "state": state.model_dump(),
                "confidence": self._confidence(name),
                "duplicates": written.get("duplicates", []),
                "candidates": candidates[:_CANDIDATES],
                "look_alikes": [{"image": o, "caption": captions.get(o, "")} for o in others],
            }

    def decide(self, name: str, was: RowState, new: RowState) -> RowState:
        """Write a row's new state, unless the file no longer has the state that the user saw."""
        new = new.model_copy(update={"caption": tidy(new.caption)})

        def edit(stored: EditableTable) -> None:
            self._index(stored)
            if (present := _state(stored, self._row(name))) not in (was, new):
                raise Conflict(
                    f"The row of {name} was changed in the file meanwhile, so nothing was saved. "
                    "It is shown as it now stands."
                )
            cells = {"caption": new.caption, REVIEWED: "yes" if new.reviewed else None}
            cells[WARNING] = new.warning or None
            every = self._rows.every[name]
            rows = [row for row in every if stored.text(row, "caption") == present.caption]
            for column, field in zip(cells, ("caption", "reviewed", "warning"), strict=True):
                if getattr(present, field) != getattr(new, field):
                    for row in rows:
                        stored.set(row, column, cells[column])

        with self._lock:
            self._table.change(edit)
        return new

    def photo(self, name: str) -> Path | None:
        """Return the file of a photo that a card has shown."""
        return self._finder.find(name) if name in self._shown else None

    def _read(self) -> EditableTable:
        self._index(stored := self._table.read())
        return stored

    def _index(self, stored: EditableTable, anew: bool = False) -> None:
        if anew or stored is not self._stored:
            self._stored, self._rows = stored, self._finder.rows(stored)

    def _row(self, name: str) -> int:
        if name not in self._rows.deciding:
            raise UserError(f"{self._table.path} no longer has a row for {name}. Reload the page.")
        return self._rows.deciding[name]

    def _written(self, name: str) -> dict[str, Any]:
        entry = self._finder.history.entries.get(name)
        return (entry and entry.description) or {}

    def _confidence(self, name: str) -> float | None:
        if written := self._written(name):
            is_edited = self._stored.text(self._row(name), "caption") != tidy(written["caption"])
            return None if is_edited else written["confidence"]
        with suppress(ValueError):
            chance = float(self._stored.text(self._row(name), "confidence").replace(",", "."))
            return chance if 0 <= chance <= 1 else None
        return None


def _state(stored: EditableTable, row: int) -> RowState:
    caption, warning = (stored.text(row, column) for column in ("caption", WARNING))
    return RowState.model_construct(
        caption=caption, reviewed=is_reviewed(stored, row), warning=warning
    )


def _listed(cell: Any) -> list[str]:
    return (
        list(map(str, cell))
        if isinstance(cell, list)
        else list(filter(None, str(cell or "").split(" | ")))
    )
