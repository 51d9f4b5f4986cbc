"""The record that `describe` returns for each photo."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from pragcli.decoding.explain import Word


@dataclass(frozen=True)
class Description:
    """What `describe` says of one photo.

    Attributes:
        image: The photo's path, with its box if it has one.
        caption: The caption that sets the photo apart from its distractors.
        literal: What the speaker says of the photo alone.
        distractors: The photos that it was set against.
        truncated: Whether the caption was cut at the length limit.
        answer: The model's answer to the question, if there was one.
        words: With `explain`, each word's `text`, `evidence` and the words that it `suppressed`.
        confidence: The chance that a listener picks the photo from among its distractors.
        distinct: Whether that chance is at least 0.65, so that the caption sets the photo apart.
        risk: The chance that the caption holds a false detail, if that was estimated.
        doubt: The phrase of the caption that is most in doubt.
        duplicates: The photos that are exact or near copies of this one.
        warning: Why the caption needs a look, if it does.
        candidates: Other captions that came into question, the best first.

    Example:
        >>> [description] = pragcli.describe(["mine.jpg", "other.jpg"])
        >>> print(description.caption)
    """

    image: str
    caption: str
    literal: str
    distractors: list[str]
    truncated: bool
    answer: str | None = None
    words: list[Word] | None = None
    confidence: float | None = None
    distinct: bool | None = None
    duplicates: list[str] = field(default_factory=list)
    warning: str | None = None
    candidates: list[str] = field(default_factory=list)
    risk: float | None = None
    doubt: str | None = None

    @classmethod
    def of_row(cls, row: dict[str, Any]) -> "Description":
        """Return the description that `row()` wrote."""
        words = row.get("words") and [Word(**word) for word in row["words"]]
        return replace(cls(**row), words=words)

    def row(self) -> dict[str, Any]:
        """Return the description as `pragcap describe --json` prints it."""
        first = dict.fromkeys(("image", "caption", "risk", "doubt"))
        return first | {k: v for k, v in asdict(self).items() if k != "words" or v is not None}
