"""Chooses the caption that is likeliest to be both true and picked."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pragcli.risk.backing_off import backed_off
from pragcli.risk.estimator import Risk

# These were chosen on val, as docs/truth.md says.
_RISKY = 0.05  # from which a caption is offered again without its doubtful detail
_REWORDED = 3  # how many of the best captions are
_CONFIDENCE_POWER = 0.5  # readers pick the right photo more often than the guide expects
_WEIGHT_OF_FIT = 0.01  # so that a safe caption still says what the photo is mainly of


class Candidate(NamedTuple):
    """Holds a caption with its chance of being picked and its risk of being false."""

    text: str
    confidence: float
    fit: float  # the guide's log-score for the caption and its photo
    risk: Risk

    @property
    def merit(self) -> float:
        true_and_picked = (1 - self.risk.chance) * self.confidence**_CONFIDENCE_POWER
        return math.log(max(true_and_picked, 1e-12)) + _WEIGHT_OF_FIT * self.fit


def best_first(
    texts: Sequence[str],
    assess: Callable[[Sequence[str]], list[Candidate]],
    allows: Callable[[str], bool],
) -> list[Candidate]:
    """Rank a photo's captions. If the best is risky, those that back off from a claim join them."""
    found = sorted(assess(texts), key=lambda each: -each.merit)
    if found[0].risk.chance > _RISKY:
        forms = (
            form
            for each in found[:_REWORDED]
            if each.risk.claim
            for form in backed_off(each.text, each.risk.claim)
        )
        if new := [form for form in dict.fromkeys(forms) if form not in texts and allows(form)]:
            found += assess(new)
    return sorted(found, key=lambda each: -each.merit)
