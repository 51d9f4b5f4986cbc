"""Chooses the caption that is likeliest to be both true and picked."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pragcli.risk.backing_off import backed_off
from pragcli.risk.estimator import Risk

_RISKY = 0.1  # from which a caption is offered again without its doubtful detail
_REWORDED = 3  # how many of the best captions are


class Candidate(NamedTuple):
    """Holds a caption with its chance of being picked and its risk of being false."""

    text: str
    confidence: float
    risk: Risk

    @property
    def true_and_picked(self) -> float:
        return self.confidence * (1 - self.risk.chance)


def best_first(
    texts: Sequence[str],
    assess: Callable[[Sequence[str]], list[Candidate]],
    allows: Callable[[str], bool],
) -> list[Candidate]:
    """Rank a photo's captions. If the best is risky, those that back off from a claim join them."""
    found = sorted(assess(texts), key=lambda each: -each.true_and_picked)
    if found[0].risk.chance > _RISKY:
        forms = (
            form
            for each in found[:_REWORDED]
            if each.risk.claim
            for form in backed_off(each.text, each.risk.claim)
        )
        if new := [form for form in dict.fromkeys(forms) if form not in texts and allows(form)]:
            found += assess(new)
    return sorted(found, key=lambda each: -each.true_and_picked)
