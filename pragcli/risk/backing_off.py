"""Rewords a caption so that it no longer claims its most doubtful detail."""

import re

from pragcli.metrics.phrases import COLOURS, shorter_forms
from pragcli.risk.words import Claim, find_claims, opening_length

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
# A captioner speaks of these in the plural even where a photo shows one.
_WORN_IN_PAIRS = re.compile(
    r"(?:boot|clog|cufflink|earring|flat|flop|glove|heel|loafer|moccasin|pump|sandal|shoe|"
    r"slipper|sneaker|sock|trainer|wedge)s"
)
_COLOUR = rf"(?:light |dark )?(?:{'|'.join(sorted(COLOURS))})"
_COLOURS = re.compile(rf"\b{_COLOUR}(?:(?:,| and|, and) {_COLOUR})* (?=\w)", re.IGNORECASE)
_ARTICLE_AT_END = re.compile(r"\b([Aa])n? $")
_VOWEL_SOUND = re.compile(r"(?!eu|uni[cfotv]|us[be]|ut[ei])[aeiou]|hour", re.IGNORECASE)
_NEGATION = re.compile(r"\b(?:no|not|without)\b", re.IGNORECASE)
_PRONOUN = re.compile(r"\b(?:he|her|his|she|their|them|they)\b")
_QUANTITY = re.compile(
    r"\b(?:an?|different|many|multiple|of|pairs?|several|the|various)\b", re.IGNORECASE
)
# What may stand before a plural that is a caption's subject, and the adjectives after that.
_PLURAL_SUBJECT = re.compile(r"(?:a pair of |some )?((?:[\w'-]+,? )*)", re.IGNORECASE)
_PLURAL_VERB = re.compile(r"^( that| which)? (are|have)\b")


def backed_off(caption: str, claim: Claim) -> list[str]:
    """Return forms that end before the claim, leave its word out, or have a more general one."""
    ended = [form for form in shorter_forms(caption) if len(form) <= claim.phrase[0]][:1]
    is_denied = _NEGATION.search(caption, 0, claim.start)  # "no hat" says more than "no red hat"
    return ended if is_denied else ended + _reworded(caption, claim)


def _reworded(caption: str, claim: Claim) -> list[str]:
    if claim.kind == "colour":
        return [
            _replaced(caption, *found.span(), "")
            for found in _COLOURS.finditer(caption)
            if found.start() <= claim.start < found.end() and _describes_a_noun(caption, found)
        ]
    if claim.end < claim.phrase[1]:
        return _without_modifier(caption, claim)
    if claim.word in _MORE_GENERAL and _stands_alone(caption, claim):
        return [_replaced(caption, claim.start, claim.end, _MORE_GENERAL[claim.word])]
    return _singular(caption, claim) if _WORN_IN_PAIRS.fullmatch(claim.word) else []


def _without_modifier(caption: str, claim: Claim) -> list[str]:
    """Return "bags" for "two bags", "leather bags" or "Calvin Klein bags". Quoted words stay."""
    *modifiers, noun = (each for each in find_claims(caption) if each.phrase == claim.phrase)
    without = [_replaced(caption, claim.start, claim.end + 1, "")] if modifiers else []
    if claim.kind == "count":
        return without if noun.kind == "plural" and claim.word != "one" else []
    is_bound = re.search(r'(?:,|\band|\bvery) $|"', caption[: claim.start])
    if is_bound or noun.kind not in ("thing", "plural") or noun.word.endswith("ed"):
        return []
    if claim.kind == "name" and claim.word.isalpha() and claim.word != "teddy":
        name = [each for each in modifiers if each.kind == "name" or each.word == "brand"]
        return [_replaced(caption, name[0].start, name[-1].end + 1, "")]
    return without if _ADJECTIVE.fullmatch(claim.word) else []


def _singular(caption: str, noun: Claim) -> list[str]:
    """Return "a black shoe" for "black shoes" or "a pair of black shoes", if it is the subject."""
    start = opening_length(caption)
    subject = _PLURAL_SUBJECT.fullmatch(caption, start, noun.start)
    if not subject or _QUANTITY.search(subject[1]) or _PRONOUN.search(caption):
        return []
    before = [each for each in find_claims(caption) if each.start < noun.start]
    describing = (
        c.phrase == noun.phrase and c.kind != "count" for c in before if c.kind != "colour"
    )
    if not all(describing):
        return []
    verbs = {"are": "is", "have": "has"}
    rest = _PLURAL_VERB.sub(lambda said: f"{said[1] or ''} {verbs[said[2]]}", caption[noun.end :])
    adjectives = subject[1] if start else subject[1][:1].lower() + subject[1][1:]
    article = caption[:start] + ("a " if start else "A ")
    return [_replaced(article, len(article), len(article), f"{adjectives}{noun.word[:-1]}{rest}")]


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
    article = r"\1n " if _VOWEL_SOUND.match(rest) else r"\1 "
    before = _ARTICLE_AT_END.sub(article, caption[:start])
    return before + rest if before else rest[0].upper() + rest[1:]
