"""Takes a model's reasoning off its answer."""

import re

_THOUGHT = re.compile(r"<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", re.S | re.I)
_CLOSING_TAG = re.compile(r"</think(?:ing)?>", re.I)


def without_reasoning(text: str) -> str:
    """Return the answer alone, which is empty if the model was cut off while reasoning."""
    # A chat template may open the tag itself, so that the reply only closes it.
    return _CLOSING_TAG.split(_THOUGHT.sub(" ", text))[-1].strip()
