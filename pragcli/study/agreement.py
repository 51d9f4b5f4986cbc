"""Measures how far raters agree with each other, and how far each model judge agrees with them."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean

from nltk.metrics.agreement import AnnotationTask
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from pragcli.captioning.systems import System
from pragcli.core.sequences import grouped
from pragcli.metrics.catalog import metric_named
from pragcli.metrics.signature import signature_parts
from pragcli.run.directory import Facts, Run
from pragcli.run.results import saved_results, trial_scores
from pragcli.study.answers import Answer, Stimulus
from pragcli.study.questions import Plan
from pragcli.study.task import Task
from pragcli.tables.reading import canonical_id


def agreement_between_raters(answers: Sequence[Answer], metric: str) -> Facts | None:
    """Return Krippendorff's alpha over the captions that several people judged, if any were."""
    shared = [each for each in grouped(answers, lambda a: a.stimulus).values() if len(each) > 1]
    data = [(a.rater, n, a.outcomes[metric]) for n, each in enumerate(shared) for a in each]
    if len({rater for rater, _, _ in data}) < 2:
        return None
    same = (
        fmean(a.outcomes[metric] == b.outcomes[metric] for a, b in combinations(each, 2))
        for each in shared
    )
    varies = len({outcome for _, _, outcome in data}) > 1
    alpha = round(AnnotationTask(data).alpha(), 4) if varies else None
    return {"captions": len(shared), "agree": round(100 * fmean(same), 4), "alpha": alpha}


def agreement_with_models(
    run: Run, plan: Plan, task: Task, answers: Sequence[Answer]
) -> dict[str, Facts]:
    """Return how well each judge of the run's saved rows predicts people's answers."""
    main, *_ = task.metrics
    verdicts: dict[tuple[str, str], dict[Stimulus, float]] = {}
    for metric, judge, scores in _model_scores(run, plan, task):
        verdicts.setdefault((metric, judge), {}).update(scores)
    found = {}
    for (metric, judge), scores in verdicts.items():
        if not (judged := [answer for answer in answers if answer.stimulus in scores]):
            continue
        people = [answer.outcomes[main] for answer in judged]
        model, better = [scores[a.stimulus] for a in judged], metric_named(metric).better
        figures: Facts = {"metric": metric, "judge": judge, "n": len(judged)}
        varies = len(set(people)) > 1
        if varies:
            figures["auc"] = round(100 * roc_auc_score(people, [better * s for s in model]), 4)
        if set(model) <= {0, 50, 100}:  # a verdict, or a tie
            says_yes = [better * (score - 50) > 0 for score in model]
            same = fmean(a == b for a, b in zip(people, says_yes, strict=True))
            figures["agree"] = round(100 * same, 4)
            figures |= {"kappa": round(cohen_kappa_score(people, says_yes), 4)} if varies else {}
        found[f"{metric} by {judge}"] = figures
    return found


def _model_scores(
    run: Run, plan: Plan, task: Task
) -> Iterator[tuple[str, str, dict[Stimulus, float]]]:
    for row in saved_results(run)[0].values():
        captions = run.find(row["captions"]) if row.get("captions") in plan.sources else None
        if captions is None or (stored := trial_scores(run, row)) is None:
            continue
        system, parts = System("", captions), signature_parts(row["signature"])
        said = system.said()
        stimuli = [(system.trials[0], id_, said[canonical_id(id_)]) for id_ in stored.ids]
        for metric, part in task.judges.items():
            if metric in stored.metrics:
                scores = dict(zip(stimuli, stored.metrics[metric], strict=True))
                yield metric, parts.get(part, part), scores
