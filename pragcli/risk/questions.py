"""Turns each claim of a caption into short questions, and their answers into signals."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import inflection
from torch import Tensor

from pragcli.metrics.claims import split_claims
from pragcli.metrics.phrases import COLOURS
from pragcli.risk.words import NUMBERS, PLURAL, Claim, find_claims, opening_length

_DIGITS = tuple(map(str, range(1, len(NUMBERS) + 1)))
_ANSWERS = ("yes", *_DIGITS, *sorted(COLOURS))
_SPELLINGS = {"grey": "gray", "golden": "gold"} | dict(zip(NUMBERS, _DIGITS, strict=True))
_TOPICS = ("phrase", "present", "several", "number", "shade")
_RELATIONS = ("action", "position")
_SUREST = 0.999

# Gives the log-probability that each question gets each answer.
Ask = Callable[[Sequence[str], Sequence[str]], Tensor]


class Question(NamedTuple):
    """Holds a question with the answers that would bear a claim out."""

    text: str
    agreeing: Sequence[str] = ("yes",)


def answered(ask: Ask, captions: Sequence[str]) -> list[list[dict[str, float]]]:
    """Return, for each claim of each caption, the log-probabilities of answers that deny it."""
    asked = list(map(questions, captions))
    texts = sorted({q.text for own in asked for about in own for q in about.values()})
    chances = dict(zip(texts, ask(texts, _ANSWERS).exp().tolist(), strict=True))

    def signals(about: dict[str, Question]) -> dict[str, float]:
        found = dict.fromkeys(_TOPICS, 0.0)
        for topic, (text, agreeing) in about.items():
            agrees = sum(chances[text][_ANSWERS.index(answer)] for answer in agreeing)
            found[topic] = math.log1p(-min(agrees, _SUREST))
        return found

    return [list(map(signals, own)) for own in asked]


def questions(caption: str) -> list[dict[str, Question]]:
    """Return the questions about each of a caption's claims, by their topics."""
    claims, found = find_claims(caption), []
    for place, claim in enumerate(claims):
        # A relation is asked about together with its object.
        named = next((each for each in claims[place:] if each.kind not in _RELATIONS), claim)
        said = caption[opening_length(caption) : named.phrase[1]].lower()
        about = {"phrase": Question(f"is this {(split_claims(said) or [said])[-1]}?")}
        if claim.kind not in _RELATIONS:
            run = [c for c in claims[place:] if c.phrase == claim.phrase and c.kind != "action"]
            about |= _about_a_thing(caption, claim, run[-1])
        found.append(about)
    return found


def _about_a_thing(caption: str, claim: Claim, noun: Claim) -> dict[str, Question]:
    """Ask whether the thing is there, how many there are and what colour it has."""
    is_plural, answer = PLURAL.fullmatch(noun.word), _SPELLINGS.get(claim.word, claim.word)
    how_many = f"how many {inflection.pluralize(noun.word)} are there?"
    if claim.kind == "count":
        return {"number": Question(how_many, [answer])} if claim is not noun else {}
    thing = caption[claim.start : noun.end].lower()
    about = {"present": Question(f"{'are there' if is_plural else 'is there a'} {thing}?")}
    if claim.kind == "plural":
        about["several"] = Question(how_many, _DIGITS[1:])
    if claim.kind == "colour" and claim is not noun:
        verb = "are" if is_plural else "is"
        about["shade"] = Question(f"what color {verb} the {noun.word}?", [answer])
    return about
