"""The rows of a table of captions, matched to the photos as they are now."""

from collections import Counter
from dataclasses import replace
from typing import Any

from pragcli.collection.matching import match_rows
from pragcli.collection.saving import Saver
from pragcli.collection.table import (
    WARNING,
    CaptionTable,
    Entry,
    History,
    is_reviewed,
    rows_by_image,
)
from pragcli.core.errors import UserError, format_list
from pragcli.core.text import tidy
from pragcli.experiment.describing import Describer
from pragcli.experiment.description import Description
from pragcli.store.files import fingerprint

FORCE = "To replace the whole table, pass --force."
_MISSING = "The photo is missing."
_CHANGED = "The photo has changed since this caption was written."


class PhotoRows:
    """The rows, until `saver` writes them. An `id_` is a photo's path, and a `name` its row's."""

    def __init__(self, table: CaptionTable, describer: Describer, force: bool) -> None:
        self._table, self._describer = table, describer
        self.pixels = {id_: describer.source.fingerprints[id_] for id_ in describer.targets}
        anew = force or not table.path.exists()
        self.history = History() if anew else table.history()
        self.entries, self.saver = self.history.entries, Saver(table, self.history, anew)
        self.captions: dict[str, str] = {}
        self.reviewed: set[str] = set()
        if not anew:
            rows = rows_by_image(stored := table.read())
            self.captions = {name: stored.text(row, "caption") for name, row in rows.items()}
            self.reviewed = {name for name, row in rows.items() if is_reviewed(stored, row)}
        self.names: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self.warnings: list[str] = []
        self._match()

    def is_edited(self, name: str) -> bool:
        row, caption = self.entries[name].description, self.captions.get(name)
        return bool(caption) and (row is None or caption != tidy(row["caption"]))

    def is_theirs(self, name: str) -> bool:
        """Return whether the user has written or accepted a row's caption."""
        return self.is_edited(name) or (name in self.reviewed and bool(self.captions[name]))

    def set_cells(self, name: str, cells: dict[str, Any]) -> None:
        self.saver.change(name, self.captions.get(name, ""), cells)
        if "caption" in cells:
            self.captions[name] = tidy(cells["caption"])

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
        row, caption = (
            self.entries[name := self.names[id_]].description,
            self.captions.get(name, ""),
        )
        if row and not self.is_edited(name):
            return replace(Description.of_row(row), image=id_)
        stored = Description.of_row(row) if row else Description(id_, "", "", [], False)
        return Description(
            id_,
            caption,
            stored.literal,
            stored.distractors,
            False,
            stored.answer,
            duplicates=stored.duplicates,
        )

    def _match(self) -> None:
        """Give every photo its row's name, follow renamed photos, and report missing ones."""
        table, entries = self._table, self.entries
        names = list(self.captions | dict.fromkeys(entries, ""))
        matched = match_rows(table, names, entries, self.pixels)
        if self.captions and not matched:
            raise UserError(f"{table.path} exists, and is about other photos. {FORCE}")
        renames = {
            name: id_
            for id_, name in matched.items()
            if name in entries and entries[name].path != table.relative(id_) and name != id_
        }
        self.names = {
            id_: renames.get(matched.get(id_, id_), matched.get(id_, id_)) for id_ in self.pixels
        }
        in_use, kept = set(self.names.values()), set(matched.values())
        missing = [name for name in names if name not in kept]
        self.counts += Counter(renamed=len(renames))
        displaced = {
            name: f"{name} ({fingerprint(names)[:4]}, missing)"
            for name in missing
            if name in in_use
        }
        self._rename(renames | displaced)
        missing = [new for name in missing if (new := displaced.get(name, name)) in self.captions]
        for name in missing:
            entry = self.entries.setdefault(name, Entry(path=table.relative(name), pixels=""))
            if not entry.is_missing:
                entry.is_missing = True
                self.set_cells(name, {WARNING: _MISSING})
        if missing:
            self.warnings.append(
                f"{len(missing)} photos are missing, and their rows are kept: "
                f"{format_list(missing)}."
            )
        for id_, name in self.names.items():
            if name in self.entries or self.captions.get(name):
                self._refresh(id_, name)

    def _rename(self, renames: dict[str, str]) -> None:
        self.saver.rename(renames)
        self.captions = {renames.get(name, name): text for name, text in self.captions.items()}
        self.reviewed = {renames.get(name, name) for name in self.reviewed}
        self.entries = {renames.get(name, name): entry for name, entry in self.entries.items()}
        self.history.entries = self.entries
        for name, entry in self.entries.items():
            if (row := entry.description) and not renames.keys().isdisjoint(row["distractors"]):
                row["distractors"] = [renames.get(other, other) for other in row["distractors"]]
                self.set_cells(name, {"distractors": row["distractors"]})

    def _refresh(self, id_: str, name: str) -> None:
        """Bring the entry and the row of a photo that has been seen before up to date."""
        path, pixels = self._table.relative(id_), self.pixels[id_]
        entry = self.entries.setdefault(name, Entry(path=path, pixels=pixels))
        entry.path, entry.pixels, caption = (
            path,
            entry.pixels or pixels,
            self.captions.get(name, ""),
        )
        if entry.is_missing or entry.warned_of not in (None, caption):
            entry.is_missing, entry.warned_of = False, None
            self.set_cells(name, {WARNING: None})
        if entry.pixels != pixels and self.is_edited(name):
            entry.pixels, entry.is_unchecked = pixels, True
            self.warn(name, _CHANGED)
            self.warnings.append(f"{id_} has changed, and keeps the caption that you gave it.")
        if entry.description is None or entry.pixels != pixels:
            return
        stored = Description.of_row(entry.description)
        row = self.row_of(self._describer.with_duplicates(stored, id_))
        if not caption:
            self.counts["restored"] += 1
            self.set_cells(name, row)
        elif row["duplicates"] != stored.duplicates:
            self.set_cells(
                name, {key: row[key] for key in ("duplicates", "confidence", "distinct")}
            )
        entry.description = row
