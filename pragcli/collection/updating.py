"""Brings a table of captions up to date with its photos, and keeps what the user has changed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from filelock import Timeout

from pragcli.captioning.guides import record_guides
from pragcli.collection.ambiguity import ambiguous_captions
from pragcli.collection.describing import Describer
from pragcli.collection.description import Description
from pragcli.collection.revisions import REVIEWED
from pragcli.collection.rows import FORCE, PhotoRows
from pragcli.collection.table import (
    AMBIGUOUS,
    WARNING,
    CaptionTable,
    Entry,
)
from pragcli.collection.unsaved import Unsaved
from pragcli.core.errors import UserError, format_list
from pragcli.core.files import fingerprint
from pragcli.core.progress import log
from pragcli.core.records import Trial
from pragcli.core.sequences import distinct
from pragcli.core.text import tidy
from pragcli.core.workers import ALONE, ShardFinished, WorkerGroup
from pragcli.run.user_cache import trim_cache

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
            raise UserError(f"{table.path} exists, and can't be added to. {error}") from None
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
    """Decides which photos one run describes, and puts their captions into the rows."""

    def __init__(
        self,
        table: CaptionTable,
        describer: Describer,
        force: bool,
        on_each: OnEach,
        workers: WorkerGroup,
    ) -> None:
        self._table, self._describer, self._on_each = table, describer, on_each
        self._rows = PhotoRows(table, describer, force)
        self._unsaved, self._workers = Unsaved(table.notes, workers), workers
        if force and workers.size == 1:  # or it would take away the other shards' work
            self._unsaved.clear()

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
        for warning in self._rows.warnings:
            log.warning("%s", warning)
        try:
            self._describe(trials)
            self._resolve_ambiguity()
            self._renew_look_alikes({trial.id for trial in trials})
        except BaseException:
            with suppress(UserError, OSError):
                self._rows.saver.save()
            raise
        self._rows.save()
        self._unsaved.clear()
        counts = ", ".join(f"{count} {what}" for what, count in self._rows.counts.items())
        log.info("%s: %s.", self._table.path, counts or "every photo has its caption already")
        descriptions = list(map(self._rows.description, self._rows.pixels))
        ours = [
            one for one in descriptions if not self._rows.is_edited(self._rows.names[one.image])
        ]
        if self._rows.counts:
            captions = [(one.image, one.caption) for one in ours if one.caption]
            record_guides(self._table.path, self._describer.guides, captions)
        return descriptions

    def describe_share(self, redo: str | None) -> None:
        """Describe this process's photos, and leave the table as it is."""
        original, unsaved = self._describer.source.original, self._unsaved.read()
        # Duplicates share a caption, so they go to one process.
        places = dict(
            zip(
                self._rows.pixels,
                distinct([original[i] for i in self._rows.pixels])[1],
                strict=True,
            )
        )
        mine = (trial for trial in self._trials_due(redo) if self._workers.owns(places[trial.id]))
        for _ in self._new_descriptions([t for t in mine if self._key(t) not in unsaved]):
            trim_cache()

    def _trials_due(self, redo: str | None) -> list[Trial]:
        self._check_recipes(redo)
        self._rows.history.folder = self._table.relative(self._describer.source.folder or ".")
        wanted = [id_ for id_ in self._rows.pixels if self._needs_describing(id_)]
        self._recall_answers(set(wanted))
        return self._describer.trials(wanted)

    def _check_recipes(self, redo: str | None) -> None:
        recipe = self._describer.recipe
        names = (name for name in self._rows.names.values() if name in self._rows.entries)
        others = [
            n
            for n in names
            if self._rows.entries[n].recipe != recipe and not self._rows.is_theirs(n)
        ]
        if others and redo is None:
            raise UserError(
                f"{self._table.path} exists, and other options or models wrote {len(others)} of "
                "its captions. To keep your edits, pass `redo` unedited or `redo` nothing. "
                f"{FORCE}"
            )
        for id_, name in self._rows.names.items() if redo == "nothing" else ():
            if (entry := self._rows.entries.get(name)) and entry.recipe != recipe:
                entry.recipe, entry.facts = recipe, self._describer.facts_of(id_)

    def _needs_describing(self, id_: str) -> bool:
        if (entry := self._rows.entries.get(name := self._rows.names[id_])) is None:
            return True
        if entry.pixels != self._rows.pixels[id_] or not self._rows.captions.get(name):
            return True
        if entry.is_refused:
            return True
        now = self._describer.recipe, self._describer.facts_of(id_)
        is_outdated = entry.is_borrowed or (entry.recipe, entry.facts) != now
        return is_outdated and not self._rows.is_theirs(name)

    def _recall_answers(self, changed: set[str]) -> None:
        for id_, name in self._rows.names.items():
            entry = self._rows.entries.get(name)
            holds = entry and id_ not in changed and entry.recipe == self._describer.recipe
            if entry and holds and (answer := (entry.description or {}).get("answer")):
                self._describer.answers[id_] = frozenset([answer])

    def _describe(self, trials: Sequence[Trial]) -> None:
        keys, unsaved = list(map(self._key, trials)), self._unsaved.read()
        if self._workers.size == 1:  # an earlier run's refusals are tried again
            unsaved = {key: row for key, row in unsaved.items() if row["caption"]}
        self._add(Description.of_row(unsaved[key]) for key in keys if key in unsaved)
        rest = [trial for trial, key in zip(trials, keys, strict=True) if key not in unsaved]
        for batch in self._new_descriptions(rest):
            self._add(batch)
            self._rows.saver.save_if_due()
            for description in batch:
                self._on_each(description)

    def _new_descriptions(self, trials: Sequence[Trial]) -> Iterator[list[Description]]:
        """Yield a batch at a time, once it is on disk."""
        keys = {trial.id: self._key(trial) for trial in trials}
        known = (
            replace(Description.of_row(entry.description), image=id_)
            for id_, name in self._rows.names.items()
            if id_ not in keys and self._describer.source.duplicates(id_)
            if (entry := self._rows.entries.get(name))
            and entry.description
            and not (entry.is_refused or entry.is_borrowed)
            if (entry.recipe, entry.pixels) == (self._describer.recipe, self._rows.pixels[id_])
        )
        for batch in self._describer.describe(trials, known):
            self._unsaved.add({keys[one.image]: one.row() for one in batch})
            yield batch

    def _add(self, descriptions: Iterable[Description]) -> None:
        for description in descriptions:
            id_, row = description.image, self._rows.row_of(description)
            old = self._rows.entries.get(name := self._rows.names[id_])
            is_new = old is None or old.description is None
            is_changed = old is not None and old.pixels != self._rows.pixels[id_]
            entry = Entry(
                path=self._table.relative(id_),
                pixels=self._rows.pixels[id_],
                recipe=self._describer.recipe,
                facts=self._describer.facts_of(id_),
                description=row,
                is_unchecked=is_new or is_changed or bool(old and old.is_unchecked),
                warned_of=tidy(description.caption) if description.warning else None,
            )
            cells = row | {REVIEWED: None}
            outcome = "new" if is_new else "changed" if is_changed else "written again"
            if not description.caption:
                entry.is_refused, entry.refusal = True, description.warning
                entry.description, outcome = None, "to be tried again"
                if old and (caption := self._rows.captions.get(name)):
                    entry.description, entry.warned_of = old.description, caption
                    cells = {WARNING: description.warning}
            self._rows.counts[outcome] += 1
            self._rows.set_cells(name, cells)
            self._rows.entries[name] = entry

    def _resolve_ambiguity(self) -> None:
        """Redo or mark the old captions that fit a new photo as well as their own."""
        entries = {id_: self._rows.entries[name] for id_, name in self._rows.names.items()}
        captioned = [id_ for id_, entry in entries.items() if not entry.is_refused]
        new = [id_ for id_ in captioned if entries[id_].is_unchecked]
        found = ambiguous_captions(
            self._describer, list(map(self._rows.description, captioned)), new
        )
        redone = {
            id_: ambiguity.trial
            for id_, ambiguity in found.items()
            if not (self._rows.is_theirs(self._rows.names[id_]) or self._describer.is_literal)
            and self._rows.description(id_).distinct is not False  # or else it was tried already
        }
        for id_ in list(redone):  # a photo's duplicates share its caption
            for copy in self._describer.source.duplicates(id_):
                if copy in self._rows.names and not self._rows.is_theirs(self._rows.names[copy]):
                    redone.setdefault(copy, found[id_].trial_of(copy))
        before = {id_: self._rows.captions[self._rows.names[id_]] for id_ in found}
        self._describe(list(redone.values()))
        for id_, ambiguity in found.items():
            name, rivals = (
                self._rows.names[id_],
                format_list(self._rows.names[r] for r in ambiguity.rivals),
            )
            is_new = self._rows.captions[name] != before[id_]
            outcome = "it has a new one" if is_new else "nothing better was found"
            outcome = outcome if id_ in redone else "it is kept"
            log.warning(
                "The caption of %s became ambiguous, as it fits %s too; %s.", name, rivals, outcome
            )
            if not is_new:
                self._rows.warn(name, f"{AMBIGUOUS} it fits {rivals} too.")
        for id_ in new:
            self._rows.entries[self._rows.names[id_]].is_unchecked = False

    def _renew_look_alikes(self, described: set[str]) -> None:
        """Note the older photos' nearest ones for the review, if any photo has come or gone."""
        names, options = self._rows.names, self._describer.options
        photos = fingerprint({names[id_]: pixels for id_, pixels in self._rows.pixels.items()})
        is_by_likeness = options.every and options.question is None and len(names) > 1
        if is_by_likeness and photos != self._rows.history.photos:
            for trial in self._describer.trials([id_ for id_ in names if id_ not in described]):
                nearest = [names[other.item] for other in trial.distractors]
                self._rows.entries[names[trial.id]].look_alikes = nearest
        self._rows.history.photos = photos

    def _key(self, trial: Trial) -> str:
        shown = [self._describer.source.fingerprints[context.item] for context in trial.candidates]
        return fingerprint(
            [trial.id, shown, self._describer.recipe, self._describer.facts_of(trial.id)]
        )
