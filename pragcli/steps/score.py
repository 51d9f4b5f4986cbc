"""The `score` command."""

from collections.abc import Sequence
from pathlib import Path

from pragcli.common.errors import UserError, some
from pragcli.common.progress import log
from pragcli.datasets.results import Result, read_references, read_results
from pragcli.metrics.scorer import ReferenceScorer
from pragcli.metrics.uncertainty import paired_bootstrap
from pragcli.steps.judging import Judge, choose_listener
from pragcli.steps.models import Models
from pragcli.steps.workspace import TrialSet, Workspace
from pragcli.store.files import read_json, write_json
from pragcli.store.records import Context, Trial
from pragcli.store.run import Artifact, Facts, Run
from pragcli.store.tables import canonical_id

RESULTS = "results.json"
_TOO_FEW_FOR_CIDER = 50


def score(
    file: Path | str,
    baseline: Path | str | None = None,
    *,
    run: Path | str | None = None,
    references: Path | str | None = None,
    trials: str | None = None,
    split: str | None = None,
    listener: str | None = None,
    tokenizer: str = "nltk",
    meteor: bool = False,
    spice: bool = False,
    save_as: str | None = None,
    trust_remote_code: bool = False,
    device: str = "cpu",
    seed: int = 0,
) -> Facts:
    """Score a file of captions and, given a baseline's, compare the two by a paired bootstrap."""
    space = Workspace(run)
    models = Models(space, device, trust_remote_code)
    with ReferenceScorer(tokenizer, meteor, spice) as scorer:
        files = [read_results(Path(path)) for path in (file, baseline) if path is not None]
        ids = list(files[0])
        if unpaired := sorted(files[0].keys() ^ files[-1].keys()):
            raise UserError(f"{file} and {baseline} differ in their ids: {some(unpaired)}.")
        results = [[one[id_] for id_ in ids] for one in files]

        sources = _sources(space.run, [r for one in results for r in one], references is None)
        if sources:
            trials, split = sources[0].options["trials"], sources[0].options["split"]
        if references is None or trials or split or listener not in (None, "none"):
            games, trial_set = _trials_in_run(space, file, ids, trials, split)
            kind, issues = trial_set.references, trial_set.issues
        else:
            issues = {}
            games = [Trial(id=id_, target=Context(id_)) for id_ in ids]
        if references is not None:
            games, kind = _with_references(games, file, Path(references))
        guides = [name for source in sources for name in source.options["guides"].values()]
        judge = Judge(scorer, choose_listener(models, games, listener, guides), kind, issues)
        measures, *others = (judge.measure(one, games) for one in results)

    if "cider_d" not in measures:
        log.warning("Some trials have no references, so the captions are not compared with any.")
    elif len(ids) < _TOO_FEW_FOR_CIDER:
        log.warning("CIDEr-D takes its weights from the scored set; %d are too few.", len(ids))
    metrics = {name: measure.summary() for name, measure in measures.items()}
    scores = {"n": len(ids), "metrics": metrics, "signature": judge.signature}
    if "log_prob" in metrics:  # in nats, so it stands apart from the percentages
        scores["log_prob_per_token"] = metrics.pop("log_prob")
    if sources and results[0][0].source == sources[0].name:
        scores |= {"settings": sources[0].options["settings"], "captions": sources[0].name}
    for other in others:
        scores["comparison"] = {
            name: {"baseline": round(other[name].value(), 4)}
            | paired_bootstrap(measures[name], other[name], seed)
            for name in metrics
            if name in other
        }
    if save_as is not None:
        _save(space.run, save_as, scores)
    return scores


def _sources(run: Run, results: Sequence[Result], needed: bool) -> list[Artifact]:
    """The artifacts that the captions came from, which know their trials and guides."""
    names = dict.fromkeys(r.source for r in results if r.source.startswith("captions/"))
    found = [run.find(name) for name in names]
    if needed and None in found:
        raise UserError(f"These captions were not decoded in {run.path}. Name theirs with --run.")
    return [run.trusted(artifact) for artifact in found if artifact]


def _trials_in_run(
    space: Workspace, file: Path | str, ids: Sequence[str], name: str | None, split: str | None
) -> tuple[list[Trial], TrialSet]:
    if space.run.find("data") is None:
        raise UserError(f"{space.run.path} holds no run. Pass --references FILE, or --run DIR.")
    trial_set = space.trial_set(name, split)
    known = {canonical_id(trial.id): trial for trial in trial_set.trials}
    by_target = {canonical_id(trial.target.item): trial for trial in trial_set.trials}
    if len(by_target) == len(known):  # as in an export to COCO's format
        known = by_target | known
    if unknown := [id_ for id_ in ids if id_ not in known]:
        raise UserError(
            f"{file} has ids that the {trial_set.split} trials '{trial_set.name}' lack: "
            f"{some(unknown)}. Check --trials and --split, or pass --references FILE."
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
        raise UserError(f"{path} has no references for these ids of {file}: {some(missing)}.")
    if unused := sorted(references.keys() - set(keys)):
        log.warning("%d ids of %s have no caption to score: %s.", len(unused), path, some(unused))
    pairs = zip(trials, keys, strict=True)
    return [t.model_copy(update={"references": references[key]}) for t, key in pairs], kind


def _save(run: Run, row: str, scores: Facts) -> None:
    path = run.path / RESULTS
    with run.lock(RESULTS):
        write_json(path, (read_json(path) if path.exists() else {}) | {row: scores})
