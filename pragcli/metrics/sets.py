"""Scores messages as sets of attributes, and counts pairs that get the same sentence."""

from collections.abc import Sequence

import numpy as np

from pragcli.core.records import Trial
from pragcli.metrics.uncertainty import Measure


def set_overlap(messages: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, Measure]:
    """Return Dice and exact match, each against the closest reference."""
    dice = [
        max(_dice(set(message.split()), set(reference.split())) for reference in each)
        for message, each in zip(messages, references, strict=True)
    ]
    return {"dice": Measure.mean_of(dice), "exact": Measure.mean_of([one == 1 for one in dice])}


def collapsed(captions: Sequence[str], trials: Sequence[Trial]) -> Measure | None:
    """Return the share of pairs described both ways that get the same sentence, if any are."""
    caption_of = {
        trial.candidates: caption for trial, caption in zip(trials, captions, strict=True)
    }
    rows = np.zeros((len(trials), 2))
    for row, trial in zip(rows, trials, strict=True):
        pair, swapped = trial.candidates, trial.candidates[::-1]
        # The order of the items makes each pair count once.
        if len(pair) == 2 and swapped in caption_of and pair[0].item < pair[1].item:
            row[:] = caption_of[pair] == caption_of[swapped], 1
    return Measure.ratio_of(rows) if rows.any() else None


def _dice(these: set[str], those: set[str]) -> float:
    return 2 * len(these & those) / (len(these) + len(those))
