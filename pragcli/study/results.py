"""Puts what people judged beside the rows that models judged."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from pragcli.run.directory import Facts, Run
from pragcli.study.answers import NothingToTally
from pragcli.study.folder import ANSWERS, read_plan


def with_studies(run: Run, results: Mapping[str, Facts]) -> dict[str, Facts]:
    """Return the results, with each study's rows after the rows of the same captions."""
    rows = list(results.items())
    for name, scores in _study_rows(run):
        alike = (n for n, (_, row) in enumerate(rows) if row.get("captions") == scores["captions"])
        rows.insert(max(alike, default=len(rows)) + 1, (name, scores))
    return dict(rows)


def _study_rows(run: Run) -> Iterator[tuple[str, Facts]]:
    for answers in sorted(run.path.glob(f"studies/*/{ANSWERS}")):
        from pragcli.study.tally import tally  # its libraries take seconds to import

        with suppress(NothingToTally):
            plan, scores = read_plan(answers.parent), tally(answers, run)
            if scores.get("with_excluded", {}).get("n") == scores["n"]:
                continue  # every rater is excluded
            for captions, source in plan.sources.items():
                found, arm = run.find(captions), plan.arm(source["arm"], source["trials"])
                is_current = found and found.manifest.stamp == plan.needs[captions]
                if found and is_current and not run.fault(found) and arm in scores["groups"]:
                    row = scores["groups"][arm] | {"signature": scores["signature"]}
                    row |= {"settings": source["settings"], "needs": found.manifest.needs}
                    name = f"{arm}, by people in “{answers.parent.name}”"
                    yield name, row | {"captions": captions}
