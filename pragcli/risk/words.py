"""Finds the words of an English caption that claim something, and what kind of claim each makes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pragcli.metrics.phrases import (
    COORDINATORS,
    DETERMINERS,
    LINKS,
    OPENING,
    PREPOSITIONS,
    is_relation,
)

KINDS = ("thing", "count", "colour", "action", "position", "name")

_NUMBERS = {"one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"}
COLOUR = (
    "beige|black|blue|brown|gold(en)?|gr[ae]y|green|navy|orange|pink|purple|red|silver|tan|white"
    "|yellow"
)
_PLACES = {"front", "left", "right", "top", "bottom", "middle", "background", "foreground"}
_FILLERS = {"of", "to", "it", "them", "that", "which", "who", "has", "have"}
_EMPTY = (DETERMINERS | COORDINATORS | LINKS | _FILLERS) - _NUMBERS
_WORD = re.compile(r"\w+(?:[-'\u2019]\w+)*|[,.;:!?]")


class Claim(NamedTuple):
    """Holds one word of a caption that could be false."""

    word: str  # in lower case
    start: int
    end: int
    kind: str
    phrase: tuple[int, int]  # the span of the run of words that it stands in


def opening_length(caption: str) -> int:
    """Return the length of opening words such as "A photo of ", which claim nothing."""
    return found.end() if (found := OPENING.match(caption)) else 0


def find_claims(caption: str) -> list[Claim]:
    """Return the words that say what there is, how many, what it is like, does or stands by."""
    claims = []
    for run in _runs(caption):
        start, end = run[0].start(), run[-1].end()
        is_in_quotes = caption[:start].endswith('"') and '"' in caption[start:end]
        span = start - is_in_quotes, end
        claims += [Claim(word[0].lower(), *word.span(), _kind(caption, word), span) for word in run]
    return claims


def _runs(caption: str) -> Iterator[list[re.Match[str]]]:
    """Yield each noun with the words before it, as in "two red cars", and each relation alone."""
    run: list[re.Match[str]] = []
    for word in _WORD.finditer(caption, opening_length(caption)):
        plain = word[0].lower()
        is_empty = plain in _EMPTY or not plain[0].isalnum()
        if is_empty or is_relation(plain):
            yield from [run] if run else []
            yield from [] if is_empty else [[word]]
            run = []
        else:
            run.append(word)
    yield from [run] if run else []


def _kind(caption: str, word: re.Match[str]) -> str:
    plain, before = word[0].lower(), caption[opening_length(caption) : word.start()]
    is_quoted = len(re.findall('["“”]', before)) % 2 == 1
    if is_quoted or any(map(str.isdigit, plain)) or (word[0][0].isupper() and before):
        return "name"
    if plain in _NUMBERS or plain == "pair":
        return "count"
    if re.fullmatch(COLOUR, plain):
        return "colour"
    if plain in PREPOSITIONS or plain in _PLACES:
        return "position"
    return "action" if is_relation(plain) else "thing"
