"""Rewords a caption so that it no longer claims its most doubtful detail."""

import re

from pragcli.metrics.phrases import shorter_forms
from pragcli.risk.words import COLOUR, Claim, find_claims

_MORE_GENERAL = {
    **dict.fromkeys(["man", "woman", "boy", "girl", "lady"], "person"),
    **dict.fromkeys(["men", "women", "boys", "girls"], "people"),
    **dict.fromkeys(["dog", "cat", "horse", "cow", "sheep", "goat", "deer"], "animal"),
    **dict.fromkeys(["car", "truck", "van", "bus"], "vehicle"),
}
_COLOURS = re.compile(
    rf"\b(?:light |dark )?(?:{COLOUR})(?:(?:,| and|, and) (?:{COLOUR}))* (?=\w)", re.IGNORECASE
)
_PAIR = re.compile(
    r"pair of ([^.]*?\b(?:boot|clog|earring|flop|glove|loafer|sandal|shoe|slipper|sneaker|sock))s\b"
)
_ARTICLE_AT_END = re.compile(r"\b([Aa])n? $")


def backed_off(caption: str, claim: Claim) -> list[str]:
    """Return forms that end before the claim, leave its word out, or have a more general one."""
    forms = [form for form in shorter_forms(caption) if len(form) <= claim.phrase[0]][:1]
    is_modifier = claim.end < claim.phrase[1]
    if claim.kind == "colour":
        forms += [
            _replaced(caption, *found.span(), "")
            for found in _COLOURS.finditer(caption)
            if found.start() <= claim.start < found.end() and _describes_a_noun(caption, found)
        ]
    elif claim.word == "pair":
        forms += _one_of_the_pair(caption, claim)
    elif claim.kind == "count" and is_modifier and claim.word != "one":
        forms.append(_replaced(caption, claim.start, claim.end + 1, ""))
    elif claim.word in _MORE_GENERAL and not (is_modifier or _is_compound(caption, claim)):
        forms.append(_replaced(caption, claim.start, claim.end, _MORE_GENERAL[claim.word]))
    return forms


def _one_of_the_pair(caption: str, pair: Claim) -> list[str]:
    """Return "a black shoe" for "a pair of black shoes". A pair of jeans stays as it is."""
    if not (found := _PAIR.match(caption, pair.start)):
        return []
    rest = re.sub(r"^( that| which)? are\b", r"\1 is", caption[found.end() :])
    return [_replaced(caption[: found.end()] + rest, *found.span(), found[1])]


def _is_compound(caption: str, noun: Claim) -> bool:
    """Return whether another word may be part of the noun's meaning, as in "hot dog"."""
    before = (claim for claim in find_claims(caption) if claim.end + 1 == noun.start)
    return any(claim.kind in ("thing", "name") for claim in before)


def _describes_a_noun(caption: str, colours: re.Match[str]) -> bool:
    """Return whether the colours stand before a noun, unlike those of "in red on a bench"."""
    following = (claim for claim in find_claims(caption) if claim.start == colours.end())
    return any(claim.kind == "thing" for claim in following)


def _replaced(caption: str, start: int, end: int, word: str) -> str:
    rest = word + caption[end:]
    article = r"\1n " if rest[0].lower() in "aeiou" else r"\1 "
    before = _ARTICLE_AT_END.sub(article, caption[:start])
    return before + rest if before else rest[0].upper() + rest[1:]
