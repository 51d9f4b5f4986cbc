"""Turns the bytes of a user's file into text, or says why that would be a guess."""

import codecs
import os
from pathlib import Path

import chardet

from pragcli.core.errors import UserError

# Besides Unicode, these are the code pages in which Windows saves text. The first wins a tie.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258"),
    *("cp874", "cp932", "cp949", "gb18030", "big5hkscs"),
)
_LATIN = ("cp1252", "cp1250", "cp1254", "cp1257")
_UNSURE, _TIE = 0.05, 0.005  # in chardet's confidence, chosen on small tables in 18 languages
_WAY_OUT = "Save it as UTF-8 (in Excel, as 'CSV UTF-8'), or name its encoding in PRAGCAP_ENCODING"


def decoded(path: Path, content: bytes) -> tuple[str, str]:
    """Return a file's text, and the encoding that would write it back."""
    encodings = _likely_encodings(content)
    if (named := _named_encoding()) and not any(e.startswith("utf") for e in encodings[:1]):
        encodings = [named]  # the variable holds for all files, so it leaves Unicode alone
    if not encodings:
        raise UserError(f"{path} doesn't look like text. {_WAY_OUT}.")
    first, *others = encodings
    text = content.decode(first, "replace")
    for other in others:
        if (rival := content.decode(other, "replace")) != text:
            pairs = zip(text.split(), rival.split(), strict=False)
            word, rivals = next(((a, b) for a, b in pairs if a != b), (text, rival))
            raise UserError(
                f"{path} is not in UTF-8, and its encoding can't be told: it says '{word[-40:]}' "
                f"in {first}, and '{rivals[-40:]}' in {other}. {_WAY_OUT}."
            )
    try:
        return content.decode(first), first
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(first, "replace").count("\n") + 1
        raise UserError(f"{path}, line {line} is not text in {first}. {_WAY_OUT}.") from None


def _likely_encodings(content: bytes) -> list[str]:
    guesses = chardet.detect_all(
        content,
        ignore_threshold=True,
        max_bytes=len(content) + 1,
        compat_names=False,
        include_encodings=_ENCODINGS,
        no_match_encoding=None,
    )
    best = max(guesses, key=lambda guess: guess["confidence"])
    # English is the same in every code page, so it says nothing about a name such as Łódź.
    if best["encoding"] in _LATIN and (best["confidence"] < _UNSURE or best["language"] == "en"):
        return list(_LATIN)
    least = best["confidence"] - _TIE if best["confidence"] >= _UNSURE else 0
    likely = {guess["encoding"] for guess in guesses if guess["confidence"] >= least}
    return [encoding for encoding in _ENCODINGS if encoding in likely]


def _named_encoding() -> str | None:
    name = os.environ.get("PRAGCAP_ENCODING")
    try:
        return codecs.lookup(name).name if name else None
    except LookupError:
        raise UserError(f"PRAGCAP_ENCODING names no encoding: '{name}'.") from None
