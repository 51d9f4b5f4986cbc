"""Sums up a study's answers: each method's figures, their differences, and agreement."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from pragcli.core.errors import one_of
from pragcli.core.sequences import grouped
from pragcli.decoding.methods import literal
from pragcli.metrics.leads import corrected
from pragcli.metrics.ratings import Ratings, paired_difference, share_with_interval
from pragcli.run.directory import Facts, Run
from pragcli.study.agreement import agreement_between_raters, agreement_with_models
from pragcli.study.answers import Answer, NothingToTally, Stimulus, is_in_study, read_answers
from pragcli.study.folder import ANSWERS, read_plan
from pragcli.study.questions import Plan

_FEW_RATERS = 10


def tally(path: Path, run: Run, baseline: str | None = None) -> Facts:
    """Return the figures without excluded raters, and under `with_excluded` those with them."""
    task, everyone = read_answers(path)
    plan = read_plan(path.parent) if is_in_study(path) else None
    run = Run(path.absolute().parents[2]) if plan else run
    if not (kept := [answer for answer in everyone if not answer.is_excluded]):
        kept = everyone
    methods = list(dict.fromkeys(answer.method for answer in everyone))
    baseline = one_of("The baseline", baseline, methods) if baseline else _baseline(plan, methods)
    choices = _choices(run) if "true" in task.metrics else []
    scores = _figures(kept, [answer for answer in choices if not answer.is_excluded], baseline)
    scores["signature"] = (
        f"listener:study|raters:{scores['raters']}|interval:wilson|unit:rater-and-pair"
    )
    scores["needs"] = plan.needs if plan else {}
    if agreement := agreement_between_raters(kept, next(iter(task.metrics))):
        scores["agreement"] = agreement
    if plan and (judges := agreement_with_models(run, plan, task, kept)):
        scores["judges"] = judges
    if excluded := {answer.rater for answer in everyone if answer.is_excluded}:
        scores["excluded_raters"] = len(excluded)
        scores["with_excluded"] = _figures(everyone, choices, baseline)
    if kept[0].is_excluded:
        scores["warning"] = "Every rater is excluded, so all these figures are of excluded raters."
    elif scores["raters"] < _FEW_RATERS:
        scores["warning"] = (
            f"With fewer than {_FEW_RATERS} raters, the intervals may not hold for other people."
        )
    return scores


def _baseline(plan: Plan | None, methods: Sequence[str]) -> str:
    sources = plan.sources.values() if plan else ()
    plain = {source["arm"] for source in sources if source["method"] == literal.name}
    return max(sorted(methods), key=lambda name: (name in plain, literal.name in name))


def _choices(run: Run) -> list[Answer]:
    """Return the answers of all the run's studies that ask for a choice."""
    found = []
    for path in sorted(run.path.glob(f"studies/*/{ANSWERS}")):
        with suppress(NothingToTally):
            found += [a for a in read_answers(path)[1] if "accuracy" in a.outcomes]
    return found


def _figures(answers: Sequence[Answer], choices: Sequence[Answer], baseline: str) -> Facts:
    arms = dict(sorted(grouped(answers, lambda answer: (answer.trials, answer.method)).items()))
    ratings = {arm: _ratings(given, choices) for arm, given in arms.items()}

    def summary(given: Sequence[Answer], measured: Mapping[str, Ratings]) -> Facts:
        shares = {metric: share_with_interval(each) for metric, each in measured.items()}
        return {"n": len(given), "metrics": shares}

    scores = summary(answers, _ratings(answers, choices))
    scores["raters"] = len({answer.rater for answer in answers})
    scores["groups"] = {f"{m} on {t}": summary(arms[t, m], ratings[t, m]) for t, m in arms}
    scores["differences"] = {}
    for trials, alike in grouped(arms, lambda arm: arm[0]).items():
        others = {method: ratings[trials, method] for _, method in alike}
        if (theirs := others.pop(baseline, None)) and others:
            scores["differences"][trials] = {"baseline": baseline, "rows": _tests(others, theirs)}
    return scores


def _tests(methods: Mapping[str, Mapping[str, Ratings]], baseline: Mapping[str, Ratings]) -> Facts:
    rows: Facts = {method: {} for method in methods}
    for metric, theirs in baseline.items():
        leads = {m: paired_difference(r[metric], theirs) for m, r in methods.items() if metric in r}
        for method, test in corrected(leads).items():
            sides = {"value": methods[method][metric], "baseline": theirs}
            levels = {k: round(100 * fmean(side.values), 4) for k, side in sides.items()}
            rows[method][metric] = levels | test
    return rows


def _ratings(answers: Sequence[Answer], choices: Sequence[Answer]) -> dict[str, Ratings]:
    ratings = {}
    for metric in dict.fromkeys(name for answer in answers for name in answer.outcomes):
        given = [answer for answer in answers if metric in answer.outcomes]
        values = [answer.outcomes[metric] for answer in given]
        ratings[metric] = Ratings(values, [a.pair for a in given], [a.rater for a in given])
    if choices and (both := _true_and_picked(answers, choices)):
        ratings["true_and_picked"] = both
    return ratings


def _true_and_picked(truths: Sequence[Answer], choices: Sequence[Answer]) -> Ratings | None:
    """Weigh each answer on truth by how often other people picked that caption's photo."""
    true, picked = _shares(truths, "true"), _shares(choices, "accuracy")
    pair_of = {answer.stimulus: answer.pair for answer in choices}

    def panel(
        answers: Sequence[Answer],
        metric: str,
        weights: Mapping[Stimulus, float],
        second: Ratings | None = None,
    ) -> Ratings:
        given = [answer for answer in answers if answer.stimulus in weights]
        values = [answer.outcomes[metric] * weights[answer.stimulus] for answer in given]
        return Ratings(
            values, [pair_of[a.stimulus] for a in given], [a.rater for a in given], second
        )

    both = panel(truths, "true", picked, panel(choices, "accuracy", true))
    return both if both.values else None


def _shares(answers: Iterable[Answer], metric: str) -> dict[Stimulus, float]:
    by_caption = grouped(answers, lambda answer: answer.stimulus).items()
    return {key: fmean(answer.outcomes[metric] for answer in each) for key, each in by_caption}
