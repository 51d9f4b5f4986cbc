"""Computes CHAIR (Rohrbach et al. 2018): how often captions name objects that are not there."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from inflection import singularize
from nltk.tokenize import NLTKWordTokenizer

from pragcli.core.text import tidy
from pragcli.metrics.uncertainty import Measure

Term = tuple[str, ...]

_TOKENIZER = NLTKWordTokenizer()
_ANIMALS = "bird cat dog horse sheep cow elephant bear zebra giraffe animal cub"
# Pairs that are read as one word, or as none, because the other would name the wrong class.
_READ_AS: dict[Term, str] = {
    **{(age, animal): animal for age in ("baby", "adult") for animal in _ANIMALS.split()},
    ("passenger", "jet"): "jet",
    ("passenger", "train"): "train",
    ("bow", "tie"): "tie",
    ("toilet", "seat"): "toilet",
    ("home", "plate"): "",
    ("train", "track"): "",
}


class ObjectVocabulary:
    """Finds the classes of object that a caption names, given each term's class."""

    def __init__(self, synonyms: Mapping[str, str]) -> None:
        classes = {tuple(_tokens(term)): name for term, name in synonyms.items()}
        # The published rule joins two words at most, so "stove top oven" is two mentions.
        self._classes = {
            term: name
            for term, name in classes.items()
            if len(term) < 3 or not any(classes.get((word,)) == name for word in term)
        }
        self._longest = max(map(len, [*self._classes, *_READ_AS]))
        self._words = {word for term in (*self._classes, *_READ_AS, ("seat",)) for word in term}

    def mentions(self, caption: str) -> list[str]:
        """Return the class of each mention, in order and with repeats."""
        terms = self._joined([self._singular(word) for word in _tokens(caption)])
        if ("toilet",) in terms:  # its seat is not a chair
            terms = [term for term in terms if term != ("seat",)]
        return [self._classes[term] for term in terms if term in self._classes]

    def _singular(self, word: str) -> str:
        # Rules alone make "ty" of "ties" and "stofe" of "stoves", so the known words decide.
        if word in self._words:
            return word
        forms = (singularize(word), word.removesuffix("s"))
        return next((form for form in forms if form in self._words), word)

    def _joined(self, words: Sequence[str]) -> list[Term]:
        terms, start = [], 0
        while start < len(words):
            spans = (tuple(words[start : start + size]) for size in range(self._longest, 1, -1))
            term = next((s for s in spans if s in self._classes or s in _READ_AS), (words[start],))
            terms.append(term if term in self._classes else (_READ_AS.get(term, term[0]),))
            start += len(term)
        return terms


def chair(
    mentions: Sequence[Sequence[str]], present: Sequence[Collection[str]]
) -> dict[str, Measure]:
    """Return the shares of captions and of mentions that name a class which is not present."""
    rows = np.array(
        [
            [sum(name not in there for name in named), len(named)]
            for named, there in zip(mentions, present, strict=True)
        ],
        dtype=float,
    )
    return {"chair_s": Measure((rows[:, 0] > 0).astype(float)), "chair_i": Measure.ratio_of(rows)}


def _tokens(text: str) -> list[str]:
    text = tidy(text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    # The tokenizer splits off only a text's last full stop.
    return [word for part in re.split(r"(?<=\.) ", text) for word in _TOKENIZER.tokenize(part)]
