"""Gathers the trials and captions of a run that a study's questions are made of."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from pragcli.captioning.caption_files import read_results
from pragcli.captioning.systems import System, decoded_systems, numbered
from pragcli.core.errors import UserError, one_of
from pragcli.core.records import Trial
from pragcli.core.sequences import grouped, shuffled
from pragcli.core.splits import split_named
from pragcli.items.pictures import Pictures
from pragcli.items.workspace import EACH_ALONE, TrialSet, Workspace
from pragcli.run.directory import CAPTIONS
from pragcli.run.results import saved_results
from pragcli.study.options import StudyOptions
from pragcli.study.questions import Question
from pragcli.tables.reading import canonical_id


class Material:
    """Holds what the user chose to show.

    Attributes:
        is_chosen: Whether the user named files or trials, or else takes all that the run has.
    """

    def __init__(self, options: StudyOptions) -> None:
        self.options, self.workspace = options, Workspace(options.run)
        self.is_chosen = any((options.files, options.trials, options.split, options.limit))

    @cached_property
    def pictures(self) -> Pictures:
        if self.workspace.kind.picture is None:
            raise UserError("This task shows photos or colours, and the run has neither.")
        return Pictures(self.workspace)

    @cached_property
    def systems(self) -> list[System]:
        """The sets of captions to compare: those of the files, or else the run's own."""
        run, options = self.workspace.run, self.options
        systems = numbered([self._system(file) for file in options.files])
        systems = systems or decoded_systems(run, saved_results(run)[0])
        if options.trials:
            name = one_of("`trials`", options.trials, {system.trials[0] for system in systems})
            systems = [system for system in systems if system.trials[0] == name]
        elif not options.files:
            systems = [system for system in systems if system.trials[0] != EACH_ALONE] or systems
        split = options.split and split_named(options.split, "`split`")
        if not options.files and any(system.trials[1] == "test" for system in systems):
            split = split or "test"
        return [system for system in systems if split in (None, system.trials[1])]

    def captioned(self) -> Iterator[tuple[TrialSet, Trial, Question]]:
        """Yield each system's caption of each trial that all share, as a question on its target."""
        for (name, split), alike in grouped(self.systems, lambda system: system.trials).items():
            said = {system.name: system.said() for system in alike}
            trial_set = self.workspace.trial_set(name, split)
            shared = (
                t for t in trial_set.trials if all(canonical_id(t.id) in s for s in said.values())
            )
            if not (trials := shuffled(shared, "limit")[: self.options.limit]):
                raise UserError(f"The captions of '{name}' have no trial in common.")
            for method, captions in said.items():
                for trial in trials:
                    caption, photos = captions[canonical_id(trial.id)], (trial.target.item,)
                    question = Question(
                        trials=name, trial=trial.id, photos=photos, method=method, caption=caption
                    )
                    yield trial_set, trial, question

    def _system(self, file: Path) -> System:
        run, source = self.workspace.run, next(iter(read_results(file).values())).source
        if not source.startswith("captions/") or (captions := run.find(source)) is None:
            raise UserError(f"{file} was not decoded in {run.path}. Name its run with `run`.")
        name = captions.options["method"] if file.name == CAPTIONS else file.stem
        return System(name, run.trusted(captions), file=file)
