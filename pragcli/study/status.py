"""Says how far a study has come. It only reads, so it works while the study is served."""

from pathlib import Path

from pragcli.core.sequences import grouped
from pragcli.run.directory import Facts
from pragcli.study.folder import read_plan
from pragcli.study.raters import answers_with_exclusions, median_seconds, rater_summaries


def study_progress(folder: Path) -> Facts:
    """Return the counts and times of each method on each set, and of each rater."""
    plan, rows = read_plan(folder), answers_with_exclusions(folder)
    answers = grouped(rows, lambda row: (row.get("method", ""), row["trials"]))
    arms = {}
    for (method, trials), questions in grouped(
        plan.questions, lambda q: (q.method, q.trials)
    ).items():
        given = answers.get((method, trials), [])
        kept = [row for row in given if not row.get("excluded")]
        arms[f"{method or plan.task} on {trials}"] = {
            "questions": len(questions),
            "answered": len({(row["trial"], row.get("distractor")) for row in kept}),
            "answers": len(kept),
            "excluded": len(given) - len(kept),
            "median_seconds": median_seconds(kept),
        }
    return {"task": plan.task, "arms": arms, "raters": rater_summaries(folder)}
