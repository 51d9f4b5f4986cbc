"""Splits an English caption into short claims by rules, and scores it by its weakest claim."""

from collections.abc import Sequence

from pragcli.core.text import tidy, words
from pragcli.metrics.phrases import (
    COORDINATORS,
    DETERMINERS,
    LINKS,
    OPENING,
    PREPOSITIONS,
    TOKEN,
    is_relation,
    split_phrases,
)
from pragcli.metrics.uncertainty import Measure


def split_claims(caption: str) -> list[str]:
    """Return the caption's claims: each phrase, after the subject that it tells of.

    "A man in a red hat is riding a horse." gives "a man in a red hat" and "a man riding a horse".
    """
    sentences: list[list[str]] = [[]]
    for token in TOKEN.findall(tidy(caption).lower()):
        if token in ".;:!?":
            sentences.append([])
        else:
            sentences[-1].append(token)
    claims = (claim for tokens in sentences for claim in _claims(split_phrases(_unframed(tokens))))
    return list(dict.fromkeys(claim for claim in claims if words(claim)))


def weakest_support(probabilities: Sequence[Sequence[float]]) -> Measure:
    """Return the mean over captions of the least likely claim's probability, or 0 for none."""
    return Measure.mean_of([min(each, default=0) for each in probabilities])


def _unframed(tokens: list[str]) -> list[str]:
    """Drop an opening such as "a photo of", which claims nothing."""
    return TOKEN.findall(OPENING.sub("", " ".join(tokens)))


def _trimmed(phrase: list[str]) -> list[str]:
    """Drop the words that only tie a phrase to the last one, but not the "is" of "is red"."""
    while phrase and (phrase[0] in COORDINATORS or phrase[0] in LINKS):
        if phrase[0] in ("is", "are", "was", "were") and phrase[1:] and not is_relation(phrase[1]):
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
        if not claims or phrase[0] in DETERMINERS:
            # In "a man and a dog on a bench" the dog takes over, since the man has no phrase yet.
            if not claims or claims[-1] == subject or whole[0] in ("while", "but"):
                subject = text
            newest = text
            claims.append(text)
            continue
        if claims[-1] == newest and phrase[0] not in PREPOSITIONS:
            subject = newest
        if claims[-1] == subject:  # the longer claim says this too
            claims.pop()
        claims.append(f"{subject} {text}")
    return claims
