"""Sums up what each rater did, and applies the study's rules for exclusion."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import median

from pragcli.core.sequences import grouped
from pragcli.run.directory import Facts
from pragcli.run.journal import read_journal
from pragcli.study.folder import ANSWERS, CHECKS, RATERS
from pragcli.study.protocol import read_protocol


def median_seconds(answers: Iterable[Facts]) -> float | None:
    times = [row["seconds"] for row in answers if row.get("seconds") is not None]
    return round(median(times), 2) if times else None


def rater_summaries(folder: Path) -> dict[str, Facts]:
    """Return each rater's counts, their platform's ids, and why they are excluded if they are."""
    protocol = read_protocol(folder)
    ids = {row["rater"]: row["ids"] for row in read_journal(folder / RATERS)}
    answers = grouped(read_journal(folder / ANSWERS), lambda row: row["rater"])
    checks = Counter((row["rater"], row.get("passed")) for row in read_journal(folder / CHECKS))
    summaries = {}
    for rater in ids | answers:
        seconds, failed = median_seconds(answers.get(rater, ())), checks[rater, False]
        reasons = ["failed checks"] if failed > protocol.most_failures else []
        if seconds is not None and seconds < protocol.min_seconds:
            reasons.append("too fast")
        summaries[rater] = {
            "answers": len(answers.get(rater, ())),
            "median_seconds": seconds,
            "passed_checks": checks[rater, True],
            "failed_checks": failed,
            "excluded": ", ".join(reasons),
            "ids": ids.get(rater, {}),
        }
    return summaries


def excluded_raters(folder: Path) -> set[str]:
    return {rater for rater, summary in rater_summaries(folder).items() if summary["excluded"]}


def answers_with_exclusions(folder: Path) -> list[Facts]:
    """Return a study's answers. If it has rules for exclusion, each says whether one applies."""
    rows, protocol = read_journal(folder / ANSWERS), read_protocol(folder)
    if not (protocol.checks or protocol.min_seconds):
        return rows
    excluded = excluded_raters(folder)
    return [row | {"excluded": row["rater"] in excluded} for row in rows]
