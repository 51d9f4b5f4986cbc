"""Brings a table of captions up to date with its photos, and keeps what the user has changed."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from filelock import Timeout

from pragcli.collection.ambiguity import ambiguous_captions
from pragcli.collection.matching import match_rows
from pragcli.collection.saving import Saver
from pragcli.collection.table import (
    REVIEWED,
    WARNING,
    CaptionTable,
    Entry,
    History,
    is_reviewed,
    rows_by_image,
)
from pragcli.collection.unsaved import Unsaved
from pragcli.core.errors import UserError, format_list
from pragcli.core.progress import log
from pragcli.core.records import Trial
from pragcli.core.sequences import distinct
from pragcli.core.text import tidy
from pragcli.core.workers import ALONE, ShardFinished, WorkerGroup
from pragcli.experiment.describing import Describer
from pragcli.experiment.description import Description
from pragcli.experiment.guides import record_guides
from pragcli.store.files import fingerprint
from pragcli.store.user_cache import trim_cache

REDO = ("unedited", "nothing")
_FORCE = "To replace the whole table, pass --force."
_MISSING = "The photo is missing."
_CHANGED = "The photo has changed since this caption was written."

OnEach = Callable[[Description], None]


def update_table(
    table: CaptionTable,
    describer: Describer,
    force: bool,
    redo: str | None,
    on_each: OnEach,
    workers: WorkerGroup = ALONE,
) -> list[Description]:
    """Describe the photos that need it, and return every photo's description as it now stands."""
    if table.path.exists() and not force:
        try:
            table.read()
        except UserError as error:
            raise UserError(
                f"{table.path} exists, and can't be added to. {error} {_FORCE}"
            ) from None
    update = partial(_Update, table, describer, force, on_each, workers)
    if workers.size > 1:
        with table.lock(f"share-{workers.rank}-of-{workers.size}"):
            update().describe_share(redo)
        workers.wait()
        if not workers.is_main:
            raise ShardFinished
    try:
        with table.lock("describe", timeout=0 if workers.size == 1 else -1):
            return update().run(redo)
    except Timeout:
        raise UserError(f"Another `pragcap describe` is writing {table.path}.") from None


class _Update:
    """Holds one run's view of the rows. An `id_` is a photo's path, and a `name` is its row's."""

    def __init__(
        self,
        table: CaptionTable,
        describer: Describer,
        force: bool,
        on_each: OnEach,
        workers: WorkerGroup,
    ) -> None:
        self._table, self._describer, self._on_each = table, describer, on_each
        self._pixels = {id_: describer.source.fingerprints[id_] for id_ in describer.targets}
        anew = force or not table.path.exists()
        self._history = History() if anew else table.history()
        self._entries, self._saver = self._history.entries, Saver(table, self._history, anew)
        self._captions: dict[str, str] = {}
        self._reviewed: set[str] = set()
        if not anew:
            rows = rows_by_image(stored := table.read())
            self._captions = {name: stored.text(row, "caption") for name, row in rows.items()}
            self._reviewed = {name for name, row in rows.items() if is_reviewed(stored, row)}
        self._names: dict[str, str] = {}
        self._unsaved, self._workers = Unsaved(table.notes, workers), workers
        if force and workers.size == 1:  # or it would take away the other shards' work
            self._unsaved.clear()
        self._counts: Counter[str] = Counter()

    def run(self, redo: str | None) -> list[Description]:
        trials = self._trials_due(redo)
        if self._workers.size > 1:
            unsaved = self._unsaved.read()
            done = [unsaved[key] for key in map(self._key, trials) if key in unsaved]
            if len(done) < len(trials):
                raise ShardFinished(
                    f"{len(done)} of {len(trials)} photos are done; the last shard saves them."
                )
            for row in done:
                self._on_each(Description.of_row(row))
        try:
            self._describe(trials)
            self._resolve_ambiguity()
        except BaseException:
            with suppress(UserError, OSError):
                self._saver.save()
            raise
        self._saver.save()
        self._unsaved.clear()
        counts = ", ".join(f"{count} {what}" for what, count in self._counts.items())
        log.info("%s: %s.", self._table.path, counts or "every photo has its caption already")
        descriptions = list(map(self._description, self._pixels))
        ours = [one for one in descriptions if not self._is_edited(self._names[one.image])]
        if self._counts:
            captions = [(one.image, one.caption) for one in ours]
            record_guides(self._table.path, self._describer.guides, captions)
        return descriptions

    def describe_share(self, redo: str | None) -> None:
        """Describe this process's photos, and leave the table as it is."""
        original, unsaved = self._describer.source.original, self._unsaved.read()
        # Duplicates share a caption, so they go to one process.
        places = dict(
            zip(self._pixels, distinct([original[i] for i in self._pixels])[1], strict=True)
        )
        mine = (trial for trial in self._trials_due(redo) if self._workers.owns(places[trial.id]))
        for _ in self._new_descriptions([t for t in mine if self._key(t) not in unsaved]):
            trim_cache()

    def _trials_due(self, redo: str | None) -> list[Trial]:
        self._match()
        self._check_recipes(redo)
        self._history.folder = self._table.relative(self._describer.source.folder or ".")
        wanted = [id_ for id_ in self._pixels if self._needs_describing(id_)]
        self._recall_answers(set(wanted))
        return self._describer.trials(wanted)

    def _match(self) -> None:
        """Give every photo its row's name, follow renamed photos, and report missing ones."""
        table, entries = self._table, self._entries
        names = list(self._captions | dict.fromkeys(entries, ""))
        matched = match_rows(table, names, entries, self._pixels)
        if self._captions and not matched:
            raise UserError(f"{table.path} exists, and is about other photos. {_FORCE}")
        renames = {
            name: id_
            for id_, name in matched.items()
            if name in entries and entries[name].path != table.relative(id_) and name != id_
        }
        self._names = {
            id_: renames.get(matched.get(id_, id_), matched.get(id_, id_)) for id_ in self._pixels
        }
        in_use, kept = set(self._names.values()), set(matched.values())
        missing = [name for name in names if name not in kept]
        self._counts += Counter(renamed=len(renames))
        displaced = {
            name: f"{name} ({fingerprint(names)[:4]}, missing)"
            for name in missing
            if name in in_use
        }
        self._rename(renames | displaced)
        missing = [new for name in missing if (new := displaced.get(name, name)) in self._captions]
        for name in missing:
            entry = self._entries.setdefault(name, Entry(path=table.relative(name), pixels=""))
            if not entry.is_missing:
                entry.is_missing = True
                self._set(name, {WARNING: _MISSING})
        if missing:
            log.warning(
                "%d photos are missing, and their rows are kept: %s.",
                len(missing),
                format_list(missing),
            )
        for id_, name in self._names.items():
            if name in self._entries or self._captions.get(name):
                self._refresh(id_, name)

    def _rename(self, renames: dict[str, str]) -> None:
        self._saver.rename(renames)
        self._captions = {renames.get(name, name): text for name, text in self._captions.items()}
        self._reviewed = {renames.get(name, name) for name in self._reviewed}
        self._entries = {renames.get(name, name): entry for name, entry in self._entries.items()}
        self._history.entries = self._entries
        for name, entry in self._entries.items():
            if (row := entry.description) and not renames.keys().isdisjoint(row["distractors"]):
                row["distractors"] = [renames.get(other, other) for other in row["distractors"]]
                self._set(name, {"distractors": row["distractors"]})

    def _refresh(self, id_: str, name: str) -> None:
        """Bring the entry and the row of a photo that has been seen before up to date."""
        path, pixels = self._table.relative(id_), self._pixels[id_]
        entry = self._entries.setdefault(name, Entry(path=path, pixels=pixels))
        entry.path, entry.pixels, caption = (
            path,
            entry.pixels or pixels,
            self._captions.get(name, ""),
        )
        if entry.is_missing or entry.warned_of not in (None, caption):
            entry.is_missing, entry.warned_of = False, None
            self._set(name, {WARNING: None})
        if entry.pixels != pixels and self._is_edited(name):
            entry.pixels, entry.is_unchecked = pixels, True
            self._warn(name, _CHANGED)
            log.warning("%s has changed, and keeps the caption that you gave it.", id_)
        if entry.description is None or entry.pixels != pixels:
            return
        stored = Description.of_row(entry.description)
        row = self._row(self._describer.with_duplicates(stored, id_))
        if not caption:
            self._counts["restored"] += 1
            self._set(name, row)
        elif row["duplicates"] != stored.duplicates:
            self._set(name, {key: row[key] for key in ("duplicates", "confidence", "distinct")})
        entry.description = row

    def _check_recipes(self, redo: str | None) -> None:
        recipe = self._describer.recipe
        names = (name for name in self._names.values() if name in self._entries)
        others = [n for n in names if self._entries[n].recipe != recipe and not self._is_theirs(n)]
        if others and redo is None:
            raise UserError(
                f"{self._table.path} exists, and other options or models wrote {len(others)} of "
                "its captions. To keep your edits, pass `--redo unedited` or `--redo nothing`. "
                f"{_FORCE}"
            )
        for id_, name in self._names.items() if redo == "nothing" else ():
            if (entry := self._entries.get(name)) and entry.recipe != recipe:
                entry.recipe, entry.facts = recipe, self._describer.facts_of(id_)

    def _needs_describing(self, id_: str) -> bool:
        if (entry := self._entries.get(name := self._names[id_])) is None:
            return True
        if entry.pixels != self._pixels[id_] or not self._captions.get(name):
            return True
        now = self._describer.recipe, self._describer.facts_of(id_)
        return (entry.recipe, entry.facts) != now and not self._is_theirs(name)

    def _recall_answers(self, changed: set[str]) -> None:
        for id_, name in self._names.items():
            entry = self._entries.get(name)
            holds = entry and id_ not in changed and entry.recipe == self._describer.recipe
            if entry and holds and (answer := (entry.description or {}).get("answer")):
                self._describer.answers[id_] = frozenset([answer])

    def _describe(self, trials: Sequence[Trial]) -> None:
        keys, unsaved = list(map(self._key, trials)), self._unsaved.read()
        self._add(Description.of_row(unsaved[key]) for key in keys if key in unsaved)
        rest = [trial for trial, key in zip(trials, keys, strict=True) if key not in unsaved]
        for batch in self._new_descriptions(rest):
            self._add(batch)
            self._saver.save_if_due()
            for description in batch:
                self._on_each(description)

    def _new_descriptions(self, trials: Sequence[Trial]) -> Iterator[list[Description]]:
        """Yield a batch at a time, once it is on disk."""
        keys = {trial.id: self._key(trial) for trial in trials}
        known = (
            replace(Description.of_row(entry.description), image=id_)
            for id_, name in self._names.items()
            if id_ not in keys and self._describer.source.duplicates(id_)
            if (entry := self._entries.get(name)) and entry.description
            if (entry.recipe, entry.pixels) == (self._describer.recipe, self._pixels[id_])
        )
        for batch in self._describer.describe(trials, known):
            self._unsaved.add({keys[one.image]: one.row() for one in batch})
            yield batch

    def _add(self, descriptions: Iterable[Description]) -> None:
        for description in descriptions:
            id_, row = description.image, self._row(description)
            old = self._entries.get(name := self._names[id_])
            is_new = old is None or old.pixels != self._pixels[id_]
            self._counts["new" if old is None else "changed" if is_new else "written again"] += 1
            self._entries[name] = Entry(
                path=self._table.relative(id_),
                pixels=self._pixels[id_],
                recipe=self._describer.recipe,
                facts=self._describer.facts_of(id_),
                description=row,
                is_unchecked=is_new or bool(old and old.is_unchecked),
                warned_of=tidy(description.caption) if description.warning else None,
            )
            self._set(name, row | {REVIEWED: None})
            self._reviewed.discard(name)

    def _resolve_ambiguity(self) -> None:
        """Redo or mark the old captions that fit a new photo as well as their own."""
        new = [id_ for id_, name in self._names.items() if self._entries[name].is_unchecked]
        found = ambiguous_captions(self._describer, list(map(self._description, self._pixels)), new)
        redone = {
            id_: ambiguity.trial
            for id_, ambiguity in found.items()
            if not (self._is_theirs(self._names[id_]) or self._describer.is_literal)
            and self._description(id_).distinct is not False  # or else it was tried already
        }
        for id_ in list(redone):  # a photo's duplicates share its caption
            for copy in self._describer.source.duplicates(id_):
                if copy in self._names and not self._is_theirs(self._names[copy]):
                    redone.setdefault(copy, found[id_].trial_of(copy))
        before = {id_: self._captions[self._names[id_]] for id_ in found}
        self._describe(list(redone.values()))
        for id_, ambiguity in found.items():
            name, rivals = self._names[id_], format_list(self._names[r] for r in ambiguity.rivals)
            is_new = self._captions[name] != before[id_]
            outcome = "it has a new one" if is_new else "nothing better was found"
            outcome = outcome if id_ in redone else "it is kept"
            log.warning(
                "The caption of %s became ambiguous, as it fits %s too; %s.", name, rivals, outcome
            )
            if not is_new:
                self._warn(name, f"The caption is ambiguous: it fits {rivals} too.")
        for id_ in new:
            self._entries[self._names[id_]].is_unchecked = False

    def _is_edited(self, name: str) -> bool:
        row, caption = self._entries[name].description, self._captions.get(name)
        return bool(caption) and (row is None or caption != tidy(row["caption"]))

    def _is_theirs(self, name: str) -> bool:
        """Return whether the user has written or accepted a row's caption."""
        return self._is_edited(name) or (name in self._reviewed and bool(self._captions[name]))

    def _set(self, name: str, cells: dict[str, Any]) -> None:
        self._saver.change(name, self._captions.get(name, ""), cells)
        if "caption" in cells:
            self._captions[name] = tidy(cells["caption"])

    def _warn(self, name: str, warning: str) -> None:
        self._entries[name].warned_of = self._captions[name]
        self._set(name, {WARNING: warning})

    def _key(self, trial: Trial) -> str:
        shown = [self._describer.source.fingerprints[context.item] for context in trial.candidates]
        return fingerprint(
            [trial.id, shown, self._describer.recipe, self._describer.facts_of(trial.id)]
        )

    def _row(self, description: Description) -> dict[str, Any]:
        """Return a description with its photos named as the table names them."""
        row = description.row() | {"image": self._names[description.image]}
        return row | {
            k: [self._names.get(i, i) for i in row[k]] for k in ("distractors", "duplicates")
        }

    def _description(self, id_: str) -> Description:
        row, caption = (
            self._entries[name := self._names[id_]].description,
            self._captions.get(name, ""),
        )
        if row and not self._is_edited(name):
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
