"""Rewords a caption so that it no longer claims its most doubtful detail."""

import re

import inflection

from pragcli.metrics.phrases import shorter_forms
from pragcli.risk.words import COLOUR, Claim, find_claims, opening_length

_MORE_GENERAL = {
    **dict.fromkeys(["man", "woman", "boy", "girl", "lady"], "person"),
    **dict.fromkeys(["men", "women", "boys", "girls"], "people"),
    **dict.fromkeys(["dog", "cat", "horse", "cow", "sheep", "goat", "deer"], "animal"),
    **dict.fromkeys(["car", "truck", "van", "bus"], "vehicle"),
}
# Other words before a noun may be part of its meaning, as in "ice cream", so they stay.
_ADJECTIVE = re.compile(
    r"big|canvas|ceramic|check(?:er)?ed|cotton|denim|elderly|female|floral|large|leather|little|"
    r"male|metal(?:lic)?|(?:wo)?m[ae]n's|old(?:er)?|plaid|plastic|small|striped|suede|wooden|"
    r"young|(?:long|short)-sleeved?"
)
_COLOURS = re.compile(
    rf"\b(?:light |dark )?(?:{COLOUR})(?:(?:,| and|, and) (?:{COLOUR}))* (?=\w)", re.IGNORECASE
)
_ARTICLE_AT_END = re.compile(r"\b([Aa])n? $")
_PRONOUN = re.compile(r"\b(?:he|her|his|she|their|them|they)\b")
_QUANTITY = re.compile(
    r"\b(?:an?|different|many|multiple|of|pairs?|several|the|various)\b", re.IGNORECASE
)
# What may stand before a plural that is a caption's subject, and the adjectives after that.
_PLURAL_SUBJECT = re.compile(r"(?:a pair of |some )?((?:[\w'-]+,? )*)", re.IGNORECASE)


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
    elif claim.kind == "count" and is_modifier and claim.word != "one":
        forms.append(_replaced(caption, claim.start, claim.end + 1, ""))
    elif is_modifier:
        forms += _without_modifier(caption, claim)
    elif claim.word in _MORE_GENERAL and _stands_alone(caption, claim):
        forms.append(_replaced(caption, claim.start, claim.end, _MORE_GENERAL[claim.word]))
    elif claim.kind == "plural":
        forms += _singular(caption, claim)
    return forms


def _without_modifier(caption: str, claim: Claim) -> list[str]:
    """Return "a bag" for "a leather bag" or "a Calvin Klein bag". Quoted words stay."""
    run = [each for each in find_claims(caption) if each.phrase == claim.phrase]
    is_bound = re.search(r'(?:,|\band|\bvery) $|"', caption[: claim.start])
    if is_bound or run[-1].kind not in ("thing", "plural"):
        return []
    if claim.kind == "name":
        name = [each for each in run[:-1] if each.kind == "name" or each.word == "brand"]
        return [_replaced(caption, name[0].start, name[-1].end + 1, "")]
    is_adjective = _ADJECTIVE.fullmatch(claim.word)
    return [_replaced(caption, claim.start, claim.end + 1, "")] if is_adjective else []


def _singular(caption: str, noun: Claim) -> list[str]:
    """Return "a black shoe" for "black shoes" or "a pair of black shoes", if it is the subject."""
    start = opening_length(caption)
    subject = _PLURAL_SUBJECT.fullmatch(caption, start, noun.start)
    if not subject or _QUANTITY.search(subject[1]) or _PRONOUN.search(caption):
        return []
    kinds = {each.kind for each in find_claims(caption) if each.start < noun.start}
    if kinds - {"colour", "thing", "name"}:
        return []
    rest = re.sub(r"^( that| which)? are\b", r"\1 is", caption[noun.end :])
    adjectives = subject[1] if start else subject[1][:1].lower() + subject[1][1:]
    one = f"{adjectives}{inflection.singularize(noun.word)}{rest}"
    return [_replaced(caption[:start] + ("a " if start else "A "), start + 2, start + 2, one)]


def _stands_alone(caption: str, noun: Claim) -> bool:
    """Return whether no other word leans on a noun, as in "hot dog" or "a man and his dog"."""
    before = (claim for claim in find_claims(caption) if claim.end + 1 == noun.start)
    is_compound = any(claim.kind in ("thing", "name") for claim in before)
    is_paired = caption[: noun.start].endswith("and ") or _PRONOUN.search(caption, noun.end)
    return not (is_compound or is_paired)


def _describes_a_noun(caption: str, colours: re.Match[str]) -> bool:
    """Return whether the colours stand before a noun, unlike those of "in red on a bench"."""
    following = (claim for claim in find_claims(caption) if claim.start == colours.end())
    return any(claim.kind in ("thing", "plural", "name") for claim in following)


def _replaced(caption: str, start: int, end: int, word: str) -> str:
    rest = word + caption[end:]
    article = r"\1n " if rest[0].lower() in "aeiou" else r"\1 "
    before = _ARTICLE_AT_END.sub(article, caption[:start])
    return before + rest if before else rest[0].upper() + rest[1:]
