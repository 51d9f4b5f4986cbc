"""Decoding and scoring every combination of some settings' values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pragcli.core import limits
from pragcli.core.errors import UserError, one_of
from pragcli.core.progress import log
from pragcli.data.readers.results import read_results
from pragcli.data.tables import canonical_id
from pragcli.data.workspace import TrialSet
from pragcli.decoding.parameters import FLAGGED
from pragcli.decoding.settings import Settings
from pragcli.experiment.captioning import RunCaptioner
from pragcli.experiment.choice import POINTS, Point, summarize
from pragcli.experiment.judging import Judge
from pragcli.store.files import write_json
from pragcli.store.run import CAPTIONS, Artifact, Facts, Recipe


@dataclass(frozen=True)
class Swept:
    """What `sweep_lambda` returns.

    Attributes:
        sweeps: For each method, its `points`, the `best` of them, and the `signature`.
        plots: The files of the plots.
    """

    sweeps: list[Facts]
    plots: list[Path]


def as_lists(values: Mapping[str, Any]) -> dict[str, list[Any] | None]:
    """Return each setting's values as a list, or None where it has none."""
    return {
        name: (list(given) or None)
        if isinstance(given, Iterable) and not isinstance(given, str)
        else None
        if given is None
        else [given]
        for name, given in values.items()
    }


def settings_grid(defaults: Settings, given: Mapping[str, Sequence[Any]]) -> list[Settings]:
    """Return every combination of the given values and of the method's usual sweeps."""
    own = defaults.method.settings
    for name in given.keys() & FLAGGED.keys() - own.keys():
        defaults.given(**{name: given[name][0]})  # it has no effect, and must still be valid
    usual = {name: parameter.sweep for name, parameter in own.items() if parameter.sweep}
    axes = {
        name: sorted({own[name].checked(name, value) for value in values}, key=_numbers_first)
        for name, values in {**usual, **given}.items()
        if name in own
    }
    grid = []
    for point in product(*axes.values()):
        grid.append(defaults.given(**dict(zip(axes, point, strict=True))))
        if len(grid) > limits.SWEEP_POINTS:
            raise UserError(f"A sweep takes up to {limits.SWEEP_POINTS} settings a method.")
    return grid


def _numbers_first(value: Any) -> tuple[bool, Any]:
    return isinstance(value, str), value


def choice_rule(
    trial_set: TrialSet, judge: Judge, by: str | None, at_least: Mapping[str, float]
) -> Facts:
    """Return the metric by which a sweep chooses, and the floors that it must reach."""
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


def score_sweep(
    captioner: RunCaptioner,
    trial_set: TrialSet,
    captions: Sequence[Artifact],
    judge: Judge,
    rule: Facts,
    force: bool,
) -> Artifact:
    """Score the captions of every setting, and keep the scores in the run."""
    run = captioner.models.workspace.run
    known = {canonical_id(trial.id): trial for trial in trial_set.trials}

    def point(artifact: Artifact) -> Point:
        results = read_results(artifact.path / CAPTIONS)
        measures = judge.measure(list(results.values()), [known[id_] for id_ in results])
        if "log_prob" in {rule["choose_by"], *rule["at_least"]} - measures.keys():
            raise UserError(
                "The server gave no log-probabilities, so a sweep can't choose by log_prob. "
                "Name another metric in --choose-by or --at-least."
            )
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
    recipe = Recipe(f"sweeps/{method}", f"sweep-lambda {captioner.method_option}", options, needs)
    sweep = run.make(recipe.named_by_key(), build, force)
    run.touch(sweep)
    best = summarize(sweep)["best"]["metrics"]
    if any(best[name]["value"] < floor for name, floor in rule["at_least"].items()):
        log.warning("No setting of %s reaches --at-least; the closest wins.", method)
    return sweep
