"""Measures issue alignment (Nie et al.): whether a caption addresses its issue and no other."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pragcli.core.text import words
from pragcli.metrics.uncertainty import Measure

_WINDOW = 3

_COLOURS = (
    "black blue brown buff beige cream gold golden gray grey green iridescent olive orange pink "
    "purple red rufous rust silver tan teal turquoise violet white yellow"
)
_ASPECTS = {
    "color": _COLOURS,
    "colour": _COLOURS,
    "pattern": "barred checkered mottled multi-colored multicolored plain solid speckled spotted "
    "streaked striped",
    "shape": "broad cone conical curved dagger flat forked hooked needle notched pointed pointy "
    "rounded sharp spatulate straight tapered triangular",
    "length": "long longer short shorter stubby",
    "size": "big huge large little medium small tiny",
}
_PART_NAMES = {
    "bill": "beak",
    "breast": "chest",
    "belly": "abdomen stomach underbelly",
    "crown": "head cap",
    "wing": "primaries secondaries coverts wingbars",
    "tail": "rectrices retrices",
    "leg": "feet foot tarsus tarsuses tarsi",
    "nape": "neck",
    "eye": "eyering",
    "underparts": "underside",
    "primary": "bird body",
}
_FUNCTION_WORDS = frozenset(
    words(
        "a an any are can do does has have how in is it its kind many of on s that the there these "
        "they this those type under upper what what's where which who yes no"
    )
)


@dataclass(frozen=True)
class Cue:
    """Detects that a caption addresses an issue.

    It looks for an aspect word, such as "red", within three words before a part's name, such as
    "wing". If the issue names no part, the aspect word may be anywhere.
    """

    aspects: frozenset[str]
    parts: frozenset[str] = frozenset()

    @classmethod
    def of(cls, issue: str, answers: Iterable[str]) -> "Cue":
        """Return the cue for an issue like `has_wing_color`, or else one made of its answers."""
        named = [word for word in words(issue.replace("_", " ")) if word not in _FUNCTION_WORDS]
        answer_words = {word for answer in answers for word in words(answer)} - _FUNCTION_WORDS
        aspects = {cue for word in named for cue in _ASPECTS.get(word, "").split()}
        if not aspects:
            return cls(frozenset(answer_words or named))
        parts = [word for word in named if word not in _ASPECTS]
        parts += [other for word in parts for other in _PART_NAMES.get(word, "").split()]
        return cls(frozenset(aspects), frozenset(parts + [f"{part}s" for part in parts]))

    def is_in(self, caption: Sequence[str]) -> bool:
        """Return whether the caption's words contain the cue."""
        if not self.parts:
            return not self.aspects.isdisjoint(caption)
        return any(
            word in self.parts and not self.aspects.isdisjoint(caption[max(0, n - _WINDOW) : n])
            for n, word in enumerate(caption)
        )


def issue_f1(
    captions: Sequence[str], issues: Sequence[str], answers: Mapping[str, Sequence[str]]
) -> Measure:
    """Return F1, with recall over the captions and precision over all issues they address."""
    cues, rows = {issue: Cue.of(issue, listed) for issue, listed in answers.items()}, []
    for caption, own in zip(map(words, captions), issues, strict=True):
        addressed = [issue for issue, cue in cues.items() if cue.is_in(caption)]
        rows.append([own in addressed, len(addressed), 1])
    return Measure(np.array(rows, dtype=float), lambda sums: 2 * sums[0] / (sums[1] + sums[2]))
