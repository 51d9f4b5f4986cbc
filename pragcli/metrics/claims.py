"""Splits an English caption into short claims by rules, and scores it by its weakest claim."""

import re
from collections.abc import Sequence

from pragcli.core.text import tidy, words
from pragcli.metrics.uncertainty import Measure

_TOKEN = re.compile(r'"[^"]*"|“[^”]*”|\w+(?:(?:[-\'\u2019]|(?<=\d)[.,:](?=\d))\w+)*|[,.;:!?]')
_PICTURE = r"(?:close-up|close up|image|photo|photograph|picture)"
_OPENING = re.compile(
    rf"^(?:in (?:the|this) {_PICTURE} (?:, )?)?(?:(?:there|this|it) (?:is|are) )?"
    rf"(?:(?:an?|the|this) {_PICTURE} (?:of|shows|depicts|features) )?"
)


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_DETERMINERS = _set(
    "a an the some several many another his her its their one two three four five six seven eight"
)
_PREPOSITIONS = _set(
    "above across against along among around at atop behind below beneath beside between by in "
    "inside into near next on onto outside over through toward towards under underneath with"
)
_LINKS = _set("while as is are was were")
_PREDICATES = _set("has have not without")
_RELATIVES = _set("that which who")  # what follows tells of the last noun, so it stays with it
_COORDINATORS = _set("and but ,")
_PARTICLES = _set("down up out off to of close together")
_NOT_VERBS = _set(
    "awning bedding building ceiling clothing dining dressing during earring evening frosting "
    "icing king lighting living morning painting parking pudding railing ring sibling something "
    "spring string swing thing topping wedding wing"
)


def split_claims(caption: str) -> list[str]:
    """Return the caption's claims: each phrase, after the subject that it tells of.

    "A man in a red hat is riding a horse." gives "a man in a red hat" and "a man riding a horse".
    """
    sentences: list[list[str]] = [[]]
    for token in _TOKEN.findall(tidy(caption).lower()):
        if token in ".;:!?":
            sentences.append([])
        else:
            sentences[-1].append(token)
    claims = (claim for tokens in sentences for claim in _claims(_phrases(_unframed(tokens))))
    return list(dict.fromkeys(claim for claim in claims if words(claim)))


def weakest_support(probabilities: Sequence[Sequence[float]]) -> Measure:
    """Return the mean over captions of the least likely claim's probability, or 0 for none."""
    return Measure.mean_of([min(each, default=0) for each in probabilities])


def _unframed(tokens: list[str]) -> list[str]:
    """Drop an opening such as "a photo of", which claims nothing."""
    return _TOKEN.findall(_OPENING.sub("", " ".join(tokens)))


def _is_participle(word: str) -> bool:
    return word.endswith("ing") and word not in _NOT_VERBS


def _is_relation(word: str) -> bool:
    return word in _PREPOSITIONS or word in _LINKS or word in _PREDICATES or _is_participle(word)


def _names_something(phrase: Sequence[str]) -> bool:
    """Return whether a phrase can end here, as "on a bench" can and "sitting on" can't."""
    last = phrase[-1]
    if len(phrase) > 1 and phrase[-2] in _DETERMINERS and _is_participle(last):
        return False
    is_empty = last in _DETERMINERS | _PARTICLES | _COORDINATORS | _RELATIVES
    return not (is_empty or _is_relation(last))


def _phrases(tokens: Sequence[str]) -> list[list[str]]:
    phrases: list[list[str]] = []
    for word, following in zip(tokens, [*tokens[1:], ""], strict=False):
        # "And" between adjectives, as in "black and white", starts nothing.
        joins = following in _DETERMINERS or following in _COORDINATORS or _is_relation(following)
        starts = _is_relation(word) or (word in _COORDINATORS and joins)
        is_new_subject = word in ("and", "but", "while") and following in _DETERMINERS
        if not phrases or is_new_subject or (starts and _names_something(phrases[-1])):
            phrases.append([])
        phrases[-1].append(word)
    return phrases


def _trimmed(phrase: list[str]) -> list[str]:
    """Drop the words that only tie a phrase to the last one, but not the "is" of "is red"."""
    while phrase and (phrase[0] in _COORDINATORS or phrase[0] in _LINKS):
        if phrase[0] in ("is", "are", "was", "were") and phrase[1:] and not _is_relation(phrase[1]):
            break
        phrase = phrase[1:]
    return phrase


def _claims(phrases: Sequence[list[str]]) -> list[str]:
    claims: list[str] = []
    subject = newest = ""
    for whole in phrases:
        if not (phrase := _trimmed(whole)):
            continue
        text = " ".join(phrase).replace(" ,", ",").strip(", ")
        if not claims or phrase[0] in _DETERMINERS:
            # In "a man and a dog on a bench" the dog takes over, since the man has no phrase yet.
            if not claims or claims[-1] == subject or whole[0] in ("while", "but"):
                subject = text
            newest = text
            claims.append(text)
            continue
        if claims[-1] == newest and phrase[0] not in _PREPOSITIONS:
            subject = newest
        if claims[-1] == subject:  # the longer claim says this too
            claims.pop()
        claims.append(f"{subject} {text}")
    return claims
