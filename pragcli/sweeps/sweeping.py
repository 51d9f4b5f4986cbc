"""Decoding and scoring every combination of some settings' values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pragcli.captioning.caption_files import read_results
from pragcli.captioning.choice import NEAR, POINTS, Point, summarize
from pragcli.captioning.run_captioner import RunCaptioner
from pragcli.core import limits
from pragcli.core.errors import UserError, one_of
from pragcli.core.files import write_json
from pragcli.core.progress import log
from pragcli.decoding.settings import Settings
from pragcli.evaluation.judging import Judge
from pragcli.items.workspace import TrialSet
from pragcli.run.directory import CAPTIONS, Artifact, Facts, Recipe

_NEEDED = {
    "chair_s": "`objects`",
    "chair_i": "`objects`",
    "clip_score": "`clip_model`",
    "ref_clip_score": "`clip_model`, and trials with references",
    "support": "`verifier`",
}


@dataclass(frozen=True)
class Swept:
    """What `sweep_lambda` returns.

    Attributes:
        sweeps: For each method, its `points`, the `best` of them, the `rule` that chose it,
            and the `signature`. If no point meets the rule, `best` is None; see `closest`.
        plots: The files of the plots.
    """

    sweeps: list[Facts]
    plots: list[Path]


def settings_grid(defaults: Settings, given: Mapping[str, Sequence[Any]]) -> list[Settings]:
    """Return every combination of the given values and of the method's usual sweeps."""
    own = defaults.method.settings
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
    trial_set: TrialSet,
    judge: Judge,
    by: str | None,
    at_least: Mapping[str, float],
    at_most: Mapping[str, float],
) -> Facts:
    """Return the metric by which a sweep chooses, and the conditions that a point must meet."""
    referenced, truth = all(trial.references for trial in trial_set.trials), judge.truth
    measured = ["issue_f1"] * bool(judge.issues) + ["accuracy"] * bool(judge.listener)
    overlaps = ["dice"] if trial_set.references == "attributes" else ["cider_d", "bleu4", "rouge_l"]
    overlaps = [
        name for name in overlaps if name != "cider_d" or judge.gives_cider(trial_set.trials)
    ]
    measured += overlaps * referenced + ["log_prob", "words", "truncated"]
    measured += ["chair_s", "chair_i"] * bool(truth.objects) + ["support"] * bool(truth.verifier)
    # Finding out loads the model, which a finished sweep does not otherwise need.
    if any("clip" in name.lower() for name in (by or "", *at_least, *at_most)) and truth.has_clip:
        measured += ["clip_score"] + ["ref_clip_score"] * referenced
    # Ordinary captions reward the literal speaker, so only justifications choose by CIDEr-D.
    usual = overlaps[0] if trial_set.references in ("proxy", "given") else measured[0]
    floors, ceilings = (
        _limits("`at_least`", at_least, measured),
        _limits("`at_most`", at_most, measured),
    )
    if crossed := [name for name in floors if floors[name] > ceilings.get(name, math.inf)]:
        raise UserError(f"`at_least` is above `at_most` for {crossed[0]}.")
    rule: Facts = {"choose_by": one_of("`choose_by`", by or usual, measured), "at_least": floors}
    rule |= {"at_most": ceilings} if ceilings else {}
    if not by and usual == "accuracy" and (not referenced or truth.identity):
        rule["near"] = {name: m for name, m in NEAR.items() if name not in {*floors, *ceilings}}
    return rule


def _limits(option: str, given: Mapping[str, float], measured: Sequence[str]) -> dict[str, float]:
    for name, value in given.items():
        if not math.isfinite(value):
            raise UserError(f"{option} {name} must be a finite number, not {value}.")
        if (needed := _NEEDED.get(name)) and name not in measured:
            raise UserError(f"{option} {name} needs {needed}.")
    return {one_of(option, name, measured): value for name, value in given.items()}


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
    trials = trial_set.sample(captions[0].options["count"])
    clusters = captioner.models.workspace.clusters(trials)
    named = {rule["choose_by"], *rule["at_least"], *rule.get("at_most", ())}

    def point(artifact: Artifact) -> Point:
        results = read_results(artifact.path / CAPTIONS)
        measures = judge.measure(list(results.values()), trials)
        if "log_prob" in named - measures.keys():
            raise UserError(
                "The server gave no log-probabilities, so a sweep can't choose by log_prob. "
                "Name another metric in `choose_by`, `at_least` or `at_most`."
            )
        metrics = {n: each.clustered(clusters.of_trials).summary() for n, each in measures.items()}
        return {
            "settings": artifact.options["settings"],
            "metrics": metrics,
            "captions": artifact.name,
        }

    def build(folder: Path) -> Facts:
        write_json(folder / POINTS, [point(artifact) for artifact in captions])
        if clusters.warning:
            log.warning("%s", clusters.warning)
        notes = {"cider-weights": judge.corpus.name} if judge.corpus.name else {}
        # These stay out of the options, so that the sweeps of earlier versions keep their names.
        return {"signature": notes | {"unit": clusters.unit}}

    options = {name: value for name, value in captions[0].options.items() if name != "settings"}
    options |= {"signature": judge.signature, "judge": judge.listener and judge.listener.identity}
    options |= rule | ({"truth": truth} if (truth := judge.truth.identity) else {})
    method = options["method"]
    needs = [*captions, *(judge.listener.artifacts if judge.listener else ())]
    recipe = Recipe(f"sweeps/{method}", f"sweep-lambda {captioner.method_option}", options, needs)
    sweep = run.make(recipe.named_by_key(), build, force)
    run.touch(sweep, behaviour=captioner.behaviour)
    summary = summarize(sweep)
    if "near" in rule and not NEAR.keys() & summary["closest"]["metrics"].keys():
        log.warning("Neither fluency nor truth is measured; add `clip_model` or `verifier`.")
    if summary["best"] is None:
        missed = " and ".join(f"`at_{end}`" for end in ("least", "most") if rule.get(f"at_{end}"))
        log.warning(
            "No setting of %s reaches %s, so none is chosen. "
            "`pragcap decode --sweep %s` takes the closest.",
            *(method, missed, trial_set.name),
        )
    return sweep
