"""The `sweep-lambda` command."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pragcli.core import limits
from pragcli.core.errors import UserError, one_of
from pragcli.core.progress import log
from pragcli.data.readers.results import read_results
from pragcli.data.tables import canonical_id
from pragcli.data.workspace import TrialSet, Workspace
from pragcli.decoding.settings import READS, Settings, warn_of_unread
from pragcli.experiment.captioning import Captioner, ModelOptions, merge_captions
from pragcli.experiment.choice import POINTS, Point, comparable_sweeps, summarize
from pragcli.experiment.judging import Judge, choose_listener
from pragcli.metrics.scorer import ReferenceScorer
from pragcli.report import plots
from pragcli.store.chunks import merging
from pragcli.store.files import write_bytes, write_json
from pragcli.store.run import CAPTIONS, Artifact, Facts, Recipe, Run

_USUAL_VALUES = {
    "lam": [tenths / 10 for tenths in range(11)],
    "alpha": [0, 0.5, 1, 2, 3, 5, 10, 20],
}


@dataclass(frozen=True)
class Swept:
    sweeps: list[Facts]  # a method each: its points, the best of them, and the signature
    plots: list[Path]


def sweep_lambda(
    *,
    run: Path | str | None = None,
    methods: Sequence[str] = ("is",),
    trials: str | None = None,
    split: str = "val",
    casting: ModelOptions | None = None,
    listener: str | None = None,
    choose_by: str | None = None,
    at_least: Mapping[str, float] | None = None,
    limit: int | None = None,
    force: bool = False,
    **values: Sequence[Any] | None,
) -> Swept:
    """Decode and score every combination of the settings' values, and record the best on val."""
    given = {name: list(listed) for name, listed in values.items() if listed}
    methods = [Settings(method).method for method in methods]
    for method in methods:
        _grid(Settings(method), given)  # a value out of range is refused before anything else
    warn_of_unread(methods, given)
    casting, space = casting or ModelOptions(), Workspace(run)
    models, trial_set = casting.models(space), space.trial_set(trials, split)
    captioners = [Captioner(models, trial_set, method, casting) for method in methods]
    guides = [name for captioner in captioners for name in captioner.guides.values()]
    judging = choose_listener(models, trial_set.trials, listener, guides)
    judge = Judge(
        ReferenceScorer(space.kind.tokenizer),
        judging,
        trial_set.references,
        trial_set.issues,
    )
    rule = _rule(trial_set, judge, choose_by, at_least or {})
    if trial_set.split != "val":
        log.warning("This sweep is not on val, so `decode` will not take its settings.")

    works = [each.share(_grid(each.defaults, given), limit, force) for each in captioners]
    with merging(space.run, captioners[0].workers):
        merged = [work.finish(merge_captions) for work in works]
        made = [_scored(space.run, trial_set, captions, judge, rule, force) for captions in merged]
        swept = Swept(list(map(summarize, made)), _plot(space.run, made[-1]))
    for sweep in swept.sweeps:
        best = sweep["best"]["metrics"]
        if any(best[name]["value"] < floor for name, floor in rule["at_least"].items()):
            log.warning("No setting of %s reaches --at-least; the closest wins.", sweep["method"])
    return swept


def _grid(defaults: Settings, given: Mapping[str, Sequence[Any]]) -> list[Settings]:
    axes = {k: v for k, v in {**_USUAL_VALUES, **given}.items() if k in READS[defaults.method]}
    defaults.given(**dict.fromkeys(given))
    grid = []
    for point in product(*(sorted(set(values)) for values in axes.values())):
        grid.append(defaults.given(**dict(zip(axes, point, strict=True))))
        if len(grid) > limits.SWEEP_POINTS:
            raise UserError(f"A sweep takes up to {limits.SWEEP_POINTS} settings a method.")
    return grid


def _rule(
    trial_set: TrialSet, judge: Judge, by: str | None, at_least: Mapping[str, float]
) -> Facts:
    referenced = all(trial.references for trial in trial_set.trials)
    measured = ["issue_f1"] * bool(judge.issues) + ["accuracy"] * bool(judge.listener)
    overlaps = ["dice"] if trial_set.references == "attributes" else ["cider_d", "bleu4", "rouge_l"]
    measured += overlaps * referenced + ["log_prob"]
    # Ordinary captions reward the literal speaker, so only justifications choose by CIDEr-D.
    usual = "cider_d" if trial_set.references in ("proxy", "given") else measured[0]
    return {
        "choose_by": one_of("--choose-by", by or usual, measured),
        "at_least": {one_of("--at-least", name, measured): v for name, v in at_least.items()},
    }


def _scored(
    run: Run,
    trial_set: TrialSet,
    captions: Sequence[Artifact],
    judge: Judge,
    rule: Facts,
    force: bool,
) -> Artifact:
    known = {canonical_id(trial.id): trial for trial in trial_set.trials}

    def point(artifact: Artifact) -> Point:
        results = read_results(artifact.path / CAPTIONS)
        measures = judge.measure(list(results.values()), [known[id_] for id_ in results])
        metrics = {name: measure.summary() for name, measure in measures.items()}
        return {
            "settings": artifact.options["settings"],
            "metrics": metrics,
            "captions": artifact.name,
        }

    def build(folder: Path) -> Facts:
        write_json(folder / POINTS, [point(artifact) for artifact in captions])
        return {}

    options = {name: value for name, value in captions[0].options.items() if name != "settings"}
    options |= {"signature": judge.signature, "judge": judge.listener and judge.listener.identity}
    options |= rule
    method = options["method"]
    needs = [*captions, *(judge.listener.artifacts if judge.listener else ())]
    recipe = Recipe(f"sweeps/{method}", f"sweep-lambda --method {method}", options, needs)
    sweep = run.make(recipe.named_by_key(), build, force)
    run.touch(sweep)
    return sweep


def _plot(run: Run, newest: Artifact) -> list[Path]:
    stem, paths = f"{newest.options['trials']}-{newest.options['split']}", []
    for name, content in plots.sweep_plots(comparable_sweeps(run, newest)).items():
        write_bytes(path := run.path / "plots" / f"{stem}-{name}.png", content)
        paths.append(path)
    return paths
