"""Splits an English caption into phrases by rules, with no parser."""

import re
from collections.abc import Sequence
from itertools import accumulate

TOKEN = re.compile(r'"[^"]*"|“[^”]*”|\w+(?:(?:[-\'\u2019]|(?<=\d)[.,:](?=\d))\w+)*|[,.;:!?]')
_PICTURE = r"(?:close-up|close up|image|photo|photograph|picture)"
# Words such as "a photo of", which say nothing of what the photo shows.
OPENING = re.compile(
    rf"^(?:in (?:the|this) {_PICTURE} ?,? )?(?:(?:there|this|it) (?:is|are) )?"
    rf"(?:(?:an?|the|this) {_PICTURE} (?:of|shows|depicts|features) )?",
    re.IGNORECASE,
)
_UNENDED_LIST = re.compile(r", ((?:an?|the|some|two|three) (?:(?! and )[^,])*)$")
# A comma after these begins a clause or says who they are, as in "two people, a bride and a groom".
_NO_LIST = re.compile(r"(?:^(?:At|In|On) [^,]*|\b(?:two|three) (?:men|people|women)), [^,]*$")
_BARE_ITEM = re.compile(r", (?!(?:and|he|it|she|they) )((?:(?! and )[^,])*)$")


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


DETERMINERS = _set(
    "a an the some several many another his her its their one two three four five six seven eight"
)
PREPOSITIONS = _set(
    "above across against along among around at atop behind below beneath beside between by in "
    "inside into near next on onto outside over through toward towards under underneath with"
)
COLOURS = _set(
    "beige black blue brown gold golden gray green grey navy orange pink purple red silver tan "
    "white yellow"
)
LINKS = _set("while as is are was were")
_PREDICATES = _set("has have not without")
_RELATIVES = _set("that which who")  # what follows tells of the last noun, so it stays with it
COORDINATORS = _set("and but ,")
_SUBJECTS = _set("he she they")
_PARTICLES = _set("down up out off to of close together")
_NOT_VERBS = _set(
    "awning bedding building ceiling clothing dining dressing during earring evening frosting "
    "icing king lighting living morning painting parking pudding railing ring sibling something "
    "spring string swing thing topping wedding wing"
)


def _is_participle(word: str) -> bool:
    return word.endswith("ing") and word not in _NOT_VERBS


def is_relation(word: str) -> bool:
    return word in PREPOSITIONS or word in LINKS or word in _PREDICATES or _is_participle(word)


def _names_something(phrase: Sequence[str]) -> bool:
    """Return whether a phrase can end here, as "on a bench" can and "sitting on" can't."""
    last = phrase[-1]
    if len(phrase) > 1 and phrase[-2] in DETERMINERS and _is_participle(last):
        return False
    is_empty = last in DETERMINERS | _PARTICLES | COORDINATORS | _RELATIVES | _SUBJECTS
    return not (is_empty or is_relation(last))


def split_phrases(tokens: Sequence[str]) -> list[list[str]]:
    """Return the phrases of a sentence whose tokens are in lower case."""
    phrases: list[list[str]] = []
    for word, following in zip(tokens, [*tokens[1:], ""], strict=False):
        # "And" between adjectives, as in "black and white", starts nothing.
        joins = following in DETERMINERS or following in COORDINATORS or is_relation(following)
        starts = is_relation(word) or (word in COORDINATORS and joins)
        is_new_subject = word in ("and", "but", "while") and following in DETERMINERS
        if not phrases or is_new_subject or (starts and _names_something(phrases[-1])):
            phrases.append([])
        phrases[-1].append(word)
    return phrases


def shorter_forms(caption: str) -> list[str]:
    """Return the caption as it could have ended after each of its phrases, the longest first.

    "A man in a red hat riding a horse." gives "A man in a red hat." and "A man."
    """
    start = opening.end() if (opening := OPENING.match(caption)) else 0
    found = list(TOKEN.finditer(caption, start))
    tokens = [token[0].lower() for token in found]
    phrases = split_phrases(tokens)
    ends = {place for place, token in enumerate(tokens[:-1]) if place and token in ".;!?"}
    for end, before, after in zip(
        accumulate(map(len, phrases)), phrases, phrases[1:], strict=False
    ):
        if "between" not in before and _names_something(before) and _stands_apart(after):
            ends.add(end)
    forms = (_ended(caption, found[end].start()) for end in sorted(ends, reverse=True))
    return list(dict.fromkeys(form for form in forms if form.count('"') % 2 == 0))


def _ended(caption: str, end: int) -> str:
    """Return a caption that is cut at `end`, with an "and" before the last of a list's items."""
    form = caption[:end].rstrip(" ,.;:!?")
    if _NO_LIST.search(form):
        return f"{form}."
    last_item = _BARE_ITEM if caption.startswith(", and ", end) else _UNENDED_LIST
    return last_item.sub(r" and \1", form) + "."


def _stands_apart(phrase: Sequence[str]) -> bool:
    """Return whether a phrase surely begins here. In "a black running shoe", none does."""
    first, second, *_ = [*(word for word in phrase if word not in COORDINATORS), "", ""]
    if first in COLOURS:  # as in "a red, white, and blue flag"
        return False
    return not _is_participle(first) or second in DETERMINERS | PREPOSITIONS | _PARTICLES
