"""Picks the captions that the demo prints side by side."""

from collections.abc import Mapping, Sequence

from pragcli.core.records import Trial
from pragcli.core.sequences import grouped
from pragcli.run.directory import Facts


def example_rows(trials: Sequence[Trial], captions: Mapping[str, Mapping[str, str]]) -> list[Facts]:
    """Return one trial of every second class, with its caption from each method in `captions`."""
    return [
        {"target": trial.target.label, "distractor": trial.distractors[0].label}
        | {method: captions[method][trial.id] for method in captions}
        for trial, *_ in list(grouped(trials, lambda t: t.target.label).values())[::2]
    ]
