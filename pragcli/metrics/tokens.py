"""Splits captions into tokens as pycocoevalcap's Stanford tokenizer does, without Java."""

from collections.abc import Sequence
from functools import lru_cache

import regex
from nltk.tokenize import NLTKWordTokenizer
from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS

from pragcli.core.text import tidy

_TOKENIZER = NLTKWordTokenizer()
_SCRIPTS = ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
_UNSPACED = "[" + "".join(rf"\p{{{script}}}" for script in _SCRIPTS) + "ー]"
_CHARACTER = regex.compile(rf"{_UNSPACED}\p{{M}}*")
_TYPOGRAPHY = {"‘’‛": "'", "“”„«»‹›": '"', "—–―": " -- ", "…": " ... "}  # noqa: RUF001
_IN_ASCII = str.maketrans({mark: to for marks, to in _TYPOGRAPHY.items() for mark in marks})
_OTHER_PUNCTUATION = regex.compile(r"[\p{P}--[\x00-\xff\u2000-\u206f]]|[¡¿]", regex.VERSION1)
_ABBREVIATIONS = "mr|mrs|ms|dr|prof|st|mt|ave|blvd|rd|jr|sr|vs|etc|inc|co|corp|ltd|ft|sen|gov|gen"
# NLTK expects one sentence, and leaves the full stops of all but the last on their words.
_FULL_STOP = regex.compile(rf"(?<!(?<![\w'-])(?:[a-z]|{_ABBREVIATIONS})|\.)\.(?![\w.])")
_STARS = regex.compile(r"\*+|#{2,}")  # of Markdown; NLTK would make a token of each


def has_unspaced_script(text: str) -> bool:
    return bool(_CHARACTER.search(text))


def by_character(text: str) -> str:
    """Return text with spaces around each character of the scripts that are written without."""
    return _CHARACTER.sub(r" \g<0> ", text)


def without_punctuation(tokens: Sequence[str]) -> str:
    kept = (t for t in tokens if t not in PUNCTUATIONS and not _OTHER_PUNCTUATION.fullmatch(t))
    return " ".join(kept)


def nltk_tokenize(texts: Sequence[str]) -> list[str]:
    return [_tokenized(text) for text in texts]


@lru_cache(maxsize=2**16)
def _tokenized(text: str) -> str:
    text = _OTHER_PUNCTUATION.sub(" ", tidy(text).lower().translate(_IN_ASCII))
    pieces, marks = _STARS.split(_FULL_STOP.sub(" . ", text)), [*_STARS.findall(text), ""]
    tokens = (t for p, m in zip(pieces, marks, strict=True) for t in (*_TOKENIZER.tokenize(p), m))
    return without_punctuation(list(filter(None, tokens)))
