"""Finds the words of an English caption that claim something, and what kind of claim each makes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pragcli.metrics.phrases import (
    COLOURS,
    COORDINATORS,
    DETERMINERS,
    LINKS,
    OPENING,
    PREPOSITIONS,
    is_relation,
)

KINDS = ("thing", "plural", "count", "colour", "action", "position", "name")

NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_PLACES = {"front", "left", "right", "top", "bottom", "middle", "background", "foreground"}
# "A pair of shoes" claims what "shoes" does, and "a pair of jeans" no more than "jeans".
_FILLERS = {"of", "to", "it", "them", "that", "which", "who", "has", "have", "pair"}
_EMPTY = (DETERMINERS | COORDINATORS | LINKS | _FILLERS) - {*NUMBERS}
PLURAL = re.compile(
    r"[\w-]+(?<![aisu])s|(?:camer|banan|pizz|sof|umbrell|zebr)as|skis|people|"
    r"(?:wo)?men|children"
)
_PLURAL_IN_FORM = re.compile(
    r"boxers|briefs|capris|clothes|(?:eye|sun)?glasses|goggles|headphones|jeans|leggings|"
    r"(?:in|out)doors|overalls|\w*pants|scissors|shorts|tights|trousers|trunks"
)
_BEFORE_NO_PLURAL = re.compile(r"\b(?:an?|that|which|who) $", re.IGNORECASE)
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
        kinds = [_kind(caption, word) for word in run]
        if kinds[-1] == "thing" and PLURAL.fullmatch(last := run[-1][0].lower()):
            # After "a" or "that", a word such as "sits" or "says" is a verb.
            if _BEFORE_NO_PLURAL.search(caption, 0, start) and run[0][0] != "few":
                kinds[-1] = "action"
            elif not _PLURAL_IN_FORM.fullmatch(last):
                kinds[-1] = "plural"
        claims += [
            Claim(word[0].lower(), *word.span(), kind, span)
            for word, kind in zip(run, kinds, strict=True)
        ]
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
    is_count = plain in NUMBERS or re.fullmatch("[2-9]", plain)
    if is_quoted or (not is_count and re.search(r"\d", plain)) or (word[0][0].isupper() and before):
        return "name"
    if is_count:
        return "count"
    if plain in COLOURS:
        return "colour"
    if plain in PREPOSITIONS or plain in _PLACES:
        return "position"
    return "action" if is_relation(plain) else "thing"
