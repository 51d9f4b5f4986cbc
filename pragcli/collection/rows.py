"""The rows of a table of captions, matched to the photos as they are now."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pragcli.collection.describing import Describer
from pragcli.collection.description import Description
from pragcli.collection.matching import match_rows
from pragcli.collection.naming import Rows, deciding_row, missing_photos, row_name, rows_by_image
from pragcli.collection.released_fingerprints import renew_fingerprints
from pragcli.collection.revisions import REVIEWED
from pragcli.collection.saving import CaptionState, Change, Saver
from pragcli.collection.table import (
    BORROWED,
    CHANGED,
    MISSING,
    WARNING,
    CaptionTable,
    Entry,
    History,
    is_reviewed,
)
from pragcli.core.errors import UserError, format_list
from pragcli.core.files import fingerprint
from pragcli.core.sequences import grouped
from pragcli.core.text import tidy
from pragcli.tables.editing import EditableTable

FORCE = "`force` starts a new table, and keeps a copy of this one."


class PhotoRows:
    """The rows, until `saver` writes them. An `id_` is a photo's path, and a `name` its row's."""

    def __init__(self, table: CaptionTable, describer: Describer, force: bool) -> None:
        self._table, self._describer = table, describer
        self.pixels = {id_: describer.source.fingerprints[id_] for id_ in describer.targets}
        anew = force or not table.path.exists()
        self.history = History() if anew else table.history()
        renew_fingerprints(
            table, self.history.entries.values(), self.pixels, describer.source.photo
        )
        self.entries, self.saver = self.history.entries, Saver(table, self.history, anew)
        self.captions: dict[str, str] = {}
        self.reviewed: set[str] = set()
        self.names = {id_: row_name(id_) for id_ in self.pixels}
        self.counts: Counter[str] = Counter()
        self.warnings: list[str] = []
        self._replaced = _states(table) if force else {}
        self.saver.discarded = _own_captions(table) if force else {}
        if not anew:
            self._match(table.read())

    def save(self) -> None:
        """Save, take up the captions that the user has saved meanwhile, and restore lost rows."""
        if (stored := self.saver.save()) is None:
            return
        self._read_captions(stored, rows_by_image(stored, self.entries))
        lost = [
            (name, row)
            for name in self.names.values()
            if not self.captions.get(name) and (row := self.entries[name].description)
        ]
        for name, row in lost:
            self.set_cells(name, row | {"image": name})
        if lost:
            self.saver.save()

    def is_edited(self, name: str) -> bool:
        return self.captions.get(name, "") not in ("", self.entries[name].caption)

    def is_theirs(self, name: str) -> bool:
        """Return whether the user has written or accepted a row's caption."""
        return self.is_edited(name) or (name in self.reviewed and bool(self.captions[name]))

    def set_cells(self, name: str, cells: dict[str, Any]) -> None:
        """Fill cells of a row. Its entry must still hold what pragcap wrote there before."""
        state = CaptionState(self.captions.get(name, ""), name in self.reviewed)
        entry = self.entries.get(name)
        written = dict(entry.description or {}) if entry else {}
        if entry and entry.is_refused:
            written[WARNING] = entry.refusal
        self.saver.add(Change(name, [state, *self._replaced.get(name, ())], cells, written))
        if "caption" in cells:
            self.captions[name] = tidy(cells["caption"])
        if REVIEWED in cells:
            self.reviewed.discard(name)

    def warn(self, name: str, warning: str) -> None:
        self.entries[name].warned_of = self.captions[name]
        self.set_cells(name, {WARNING: warning})

    def row_of(self, description: Description) -> dict[str, Any]:
        """Return a description with its photos named as the table names them."""
        row = description.row() | {"image": self.names[description.image]}
        return row | {
            k: [self.names.get(i, i) for i in row[k]] for k in ("distractors", "duplicates")
        }

    def description(self, id_: str) -> Description:
        entry = self.entries[name := self.names[id_]]
        row, caption = entry.description, self.captions.get(name, "")
        stored = Description.of_row(row) if row else Description(id_, "", "", [], False)
        if not self.is_edited(name):
            return replace(stored, image=id_, warning=entry.refusal or stored.warning)
        return Description(
            id_,
            caption,
            stored.literal,
            stored.distractors,
            False,
            stored.answer,
            duplicates=stored.duplicates,
        )

    def _match(self, stored: EditableTable) -> None:
        """Give every photo its row's name, follow renamed photos, and report missing ones."""
        table, seen = self._table, self.history.seen()
        rows = rows_by_image(stored, seen)
        names = list(dict.fromkeys([*rows, *seen]))
        matched = match_rows(table, names, seen, self.pixels)
        if rows and not matched:
            raise UserError(f"{table.path} exists, and is about other photos. {FORCE}")
        for id_, (name, *_) in matched.items():
            if name not in seen or seen[name].path == table.relative(id_):
                self.names[id_] = name
        found = {name: self.names[id_] for id_, each in matched.items() for name in each}
        missing, in_use = missing_photos(stored, rows, found, seen), set(self.names.values())
        renames = {name: new for name, new in found.items() if name != new}
        self.counts += Counter(renamed=len(renames.keys() & seen.keys()))
        renames |= {
            name: f"{name} ({fingerprint(names)[:4]}, missing)"
            for name in names
            if name in in_use and name not in found
        }
        for name in self.entries.keys() - seen.keys() - set(missing):
            del self.entries[name]
        missing = [renames.get(name, name) for name in missing]
        self._rename(renames, stored, rows)
        self._mark_missing(missing, stored, _renamed(rows, renames))
        for id_, name in self.names.items():
            if name in self.entries or self.captions.get(name):
                self._refresh(id_, name, in_use)

    def _read_captions(self, stored: EditableTable, rows: Rows) -> None:
        in_use = set(self.names.values())
        deciding = {
            name: deciding_row(stored, each, self.entries.get(name)) if name in in_use else each[0]
            for name, each in rows.items()
        }
        self.captions = {name: stored.text(row, "caption") for name, row in deciding.items()}
        self.reviewed = {name for name, row in deciding.items() if is_reviewed(stored, row)}

    def _rename(self, renames: dict[str, str], stored: EditableTable, rows: Rows) -> None:
        captions = {old: stored.text(rows[old][0], "caption") for old in renames if old in rows}
        self.saver.rename(renames, captions)
        self.entries = {renames.get(name, name): entry for name, entry in self.entries.items()}
        self.history.entries = self.entries
        self._read_captions(stored, _renamed(rows, renames))
        for name, entry in self.entries.items():
            for key in ("distractors", "duplicates"):
                if (row := entry.description) and not renames.keys().isdisjoint(row[key]):
                    others = [renames.get(other, other) for other in row[key]]
                    self.set_cells(name, {key: others})
                    row[key] = others

    def _mark_missing(self, missing: list[str], stored: EditableTable, rows: Rows) -> None:
        """Mark the rows of missing photos, and take the mark off all other rows."""
        for name in missing:
            entry = self.entries.setdefault(name, Entry(path=self._table.relative(name), pixels=""))
            if not entry.is_missing:
                entry.is_missing = True
                self.set_cells(name, {WARNING: MISSING})
        for name in rows.keys() - set(missing):
            for row in rows[name]:
                if stored.text(row, WARNING) == MISSING:
                    state = CaptionState.of_row(stored, row)
                    self.saver.add(Change(name, [state], {WARNING: None}, {}))
        if missing:
            self.warnings.append(
                f"{len(missing)} photos are missing, and their rows are kept: "
                f"{format_list(missing)}."
            )

    def _refresh(self, id_: str, name: str, present: set[str]) -> None:
        """Bring the entry and the row of a photo that has been seen before up to date."""
        path, pixels = self._table.relative(id_), self.pixels[id_]
        entry = self.entries.setdefault(name, Entry(path=path, pixels=pixels))
        entry.path, entry.is_missing, caption = path, False, self.captions.get(name, "")
        if entry.warned_of not in (None, caption):
            entry.warned_of = None
            self.set_cells(name, {WARNING: None})
        if self.is_theirs(name):
            entry.is_refused, entry.refusal = False, None
            if entry.pixels != pixels:
                entry.pixels, entry.is_unchecked = pixels, True
                self.warn(name, CHANGED)
                self.warnings.append(f"{id_} has changed, and keeps the caption that you gave it.")
        if entry.description is None or entry.pixels != pixels or entry.is_refused:
            return
        stored = Description.of_row(entry.description)
        row = self.row_of(self._describer.with_duplicates(stored, id_))
        if present.intersection(stored.duplicates).difference(row["duplicates"]):
            entry.is_borrowed = True
            if self.is_theirs(name) and not self.is_edited(name):
                self.warn(name, BORROWED)
                self.warnings.append(f"{id_} keeps the caption that you accepted. {BORROWED}")
        if not caption:
            self.counts["restored"] += 1
            self.set_cells(name, row)
        elif row["duplicates"] != stored.duplicates:
            self.set_cells(
                name, {key: row[key] for key in ("duplicates", "confidence", "distinct")}
            )
        entry.description = row


def _renamed(rows: Rows, renames: dict[str, str]) -> Rows:
    names = grouped(rows, lambda name: renames.get(name, name))
    return {new: sorted(row for name in old for row in rows[name]) for new, old in names.items()}


def _own_captions(table: CaptionTable) -> dict[str, str]:
    """Return the captions that pragcap wrote in a table that is to be replaced."""
    with suppress(UserError):
        return {
            name: each.caption for name, each in table.history().entries.items() if each.caption
        }
    return {}


def _states(table: CaptionTable) -> dict[str, list[CaptionState]]:
    """Return the rows of a table that is to be replaced, as a spreadsheet may bring them back."""
    with suppress(UserError):
        rows = rows_by_image(stored := table.read(), ())
        return {name: [CaptionState.of_row(stored, row) for row in rows[name]] for name in rows}
    return {}
