"""A context that shows a pretrained speaker several items at once, or none."""

from collections.abc import Hashable
from dataclasses import dataclass


@dataclass(frozen=True)
class Together:
    """Shows these contexts in one prompt. A user's prompt replaces the instruction."""

    contexts: tuple[Hashable, ...]
    instruction: str | None = None


NOTHING = Together(())
