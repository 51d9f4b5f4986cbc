"""Matching files of captions with their trials, and scoring them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pragcli.core.errors import UserError, format_list
from pragcli.core.progress import log
from pragcli.core.records import Context, Trial
from pragcli.core.sequences import grouped
from pragcli.data.readers.results import Result, read_references, read_results
from pragcli.data.readers.splits import split_named
from pragcli.data.tables import canonical_id
from pragcli.data.workspace import TrialSet, Workspace
from pragcli.experiment.judging import Judge, choose_listener
from pragcli.experiment.truth import TruthOptions, choose_truth_judge
from pragcli.metrics.scorer import ReferenceScorer
from pragcli.metrics.uncertainty import Measure, paired_bootstrap
from pragcli.models.loading import Models
from pragcli.store.run import CAPTIONS, Artifact, Facts, Run

_TOO_FEW_FOR_CIDER = 50


class CaptionFiles:
    """Holds files of captions with the same ids, and the trials that those stand for."""

    def __init__(
        self,
        workspace: Workspace,
        file: Path | str,
        baseline: Path | str | None,
        references: Path | str | None,
        stands_alone: bool,  # whether the user gave something to score against, in place of a run
    ) -> None:
        self._stands_alone = stands_alone
        self._workspace, self._file, self._references = workspace, file, references
        files = [read_results(Path(path)) for path in (file, baseline) if path is not None]
        self.ids = list(files[0])
        if unpaired := sorted(files[0].keys() ^ files[-1].keys()):
            raise UserError(f"{file} and {baseline} differ in their ids: {format_list(unpaired)}.")
        self.results = [[one[id_] for id_ in self.ids] for one in files]
        everything = [result for one in self.results for result in one]
        self.sources = _sources(workspace.run, everything, needed=not stands_alone)
        self.has_unknown_guides = not self.sources and any(r.source for r in everything)
        self.trial_set: TrialSet | None = None
        self.trials = [Trial(id=id_, target=Context(id_)) for id_ in self.ids]
        self.kind_of_references = "none"

    def match(self, name: str | None, split: str | None, needs_run: bool) -> None:
        """Find the trials and references of the captions."""
        if self.sources:
            own = self.sources[0].options["trials"], self.sources[0].options["split"]
            if ((name or own[0]).lower(), split_named(split or own[1], "--split")) != (
                own[0].lower(),
                own[1],
            ):
                raise UserError(f"{self._file} is of the {own[1]} trials '{own[0]}'.")
            name, split = own
        if not self._stands_alone or name or split or needs_run:
            found = _trials_in_run(self._workspace, self._file, self.ids, name, split)
            self.trials, self.trial_set = found
            self.kind_of_references = self.trial_set.references
        if self._references is not None:
            attached = _with_references(self.trials, self._file, Path(self._references))
            self.trials, self.kind_of_references = attached


def score_files(
    models: Models,
    files: CaptionFiles,
    scorer: ReferenceScorer,
    listener: Any,
    asked: TruthOptions,
    seed: int,
) -> Facts:
    """Return the scores of the first file, and its comparison with the second."""
    trials, sources, kind = files.trials, files.sources, files.kind_of_references
    guides = [name for source in sources for name in source.options["guides"].values()]
    issues = files.trial_set.issues if files.trial_set else {}
    in_run = files.trial_set is not None
    if asked.needs_photos and not in_run and models.source is models.workspace:
        raise UserError("--clip-model and --verifier need photos: pass --images DIR, or --trials.")
    if asked.needs_photos and files.has_unknown_guides:
        log.warning("Without these captions' --run, nothing checks that no judge guided them.")
    judging = choose_listener(models, trials, listener, guides)
    truth = choose_truth_judge(models, asked, trials, judging, guides, in_run)
    judge = Judge(scorer, judging, kind, issues, truth)
    measures, *others = (judge.measure(results, trials) for results in files.results)
    if kind in ("expressions", "messages"):  # people said these to pick out the target
        measures |= judge.measure_people(trials, "reference_accuracy")
    if in_run and not all(trial.references for trial in trials):
        log.warning("Some trials have no references, so the captions are not compared with any.")
    elif "cider_d" in measures and len(trials) < _TOO_FEW_FOR_CIDER:
        log.warning("CIDEr-D takes its weights from the scored set; %d are too few.", len(trials))

    needs = [*sources, *([files.trial_set.artifact] if files.trial_set else [])]
    scores = _summary(measures, trials, judge, needs)
    if sources and files.results[0] == list(read_results(sources[0].path / CAPTIONS).values()):
        scores |= {"settings": sources[0].options["settings"], "captions": sources[0].name}
        scores |= {k: v for k, v in sources[0].facts.items() if k == "seconds_per_trial"}
    for other in others:
        scores["comparison"] = {
            name: {"baseline": round(other[name].value(), 4)}
            | paired_bootstrap(measures[name], other[name], seed)
            for name in scores["metrics"]
            if name in other
        }
    return scores


def score_listener(models: Models, name: str | None, split: str | None, listener: Any) -> Facts:
    """Return the listener's accuracy on the sentences that people said in the trials."""
    if models.workspace.run.find("data") is None:
        raise UserError("Name a file of captions to score, or a run with --run.")
    trial_set = models.workspace.trial_set(name, split)
    if not (trials := [trial for trial in trial_set.trials if trial.references]):
        raise UserError(f"'{trial_set.name}' has no sentences by people. Name a file of captions.")
    if (judging := choose_listener(models, trials, listener, ())) is None:
        raise UserError("With no file, `score` needs trials with distractors and a --listener.")
    if trial_set.references == "proxy":
        log.warning("The ngram listener picked these references, so it finds them too easy.")
    judge = Judge(ReferenceScorer(), judging, trial_set.references, {})
    return _summary(judge.measure_people(trials, "accuracy"), trials, judge, [trial_set.artifact])


def _summary(
    measures: dict[str, Measure], trials: Sequence[Trial], judge: Judge, needs: Sequence[Artifact]
) -> Facts:
    def summary(places: Sequence[int]) -> Facts:
        metrics = {name: measure.among(places).summary() for name, measure in measures.items()}
        fluency = metrics.pop("log_prob", None)  # in nats, so it stands apart from the percentages
        return {"n": len(places), "metrics": metrics} | (
            {"log_prob_per_token": fluency} if fluency else {}
        )

    scores = summary(range(len(trials))) | {"signature": judge.signature}
    groups = grouped(range(len(trials)), lambda place: trials[place].group or "")
    if "" not in groups:
        scores["groups"] = {group: summary(groups[group]) for group in sorted(groups)}
    needs = [*needs, *(judge.listener.artifacts if judge.listener else ())]
    return scores | ({"needs": {need.name: need.manifest.stamp for need in needs}} if needs else {})


def _sources(run: Run, results: Sequence[Result], needed: bool) -> list[Artifact]:
    """Return the artifacts that the captions came from, which know their trials and guides."""
    names = dict.fromkeys(r.source for r in results if r.source.startswith("captions/"))
    found = [run.find(name) for name in names]
    if needed and None in found:
        raise UserError(f"These captions were not decoded in {run.path}. Name theirs with --run.")
    return [run.trusted(artifact) for artifact in found if artifact]


def _trials_in_run(
    workspace: Workspace, file: Path | str, ids: Sequence[str], name: str | None, split: str | None
) -> tuple[list[Trial], TrialSet]:
    if workspace.run.find("data") is None:
        raise UserError(
            f"{workspace.run.path} holds no run. Pass --references FILE, "
            "--objects FILE, --images DIR or --run DIR."
        )
    trial_set = workspace.trial_set(name, split)
    known = {canonical_id(trial.id): trial for trial in trial_set.trials}
    by_target = {canonical_id(trial.target.item): trial for trial in trial_set.trials}
    if len(by_target) == len(known):  # as in an export to COCO's format
        known = by_target | known
    if unknown := [id_ for id_ in ids if id_ not in known]:
        raise UserError(
            f"{file} has ids that the {trial_set.split} trials '{trial_set.name}' lack: "
            f"{format_list(unknown)}. Check --trials and --split, or pass --references FILE."
        )
    return [known[id_] for id_ in ids], trial_set


def _with_references(
    trials: Sequence[Trial], file: Path | str, path: Path
) -> tuple[list[Trial], str]:
    references, kind = read_references(path)
    keys = [
        own if (own := canonical_id(trial.id)) in references else canonical_id(trial.target.item)
        for trial in trials
    ]
    if missing := [key for key in keys if not references.get(key)]:
        raise UserError(
            f"{path} has no references for these ids of {file}: {format_list(missing)}."
        )
    if unused := sorted(references.keys() - set(keys)):
        log.warning(
            "%d ids of %s have no caption to score: %s.", len(unused), path, format_list(unused)
        )
    pairs = zip(trials, keys, strict=True)
    return [t.model_copy(update={"references": references[key]}) for t, key in pairs], kind
