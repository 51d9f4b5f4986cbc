"""The message that asks a chat model for a caption, and the caption in its reply."""

import base64
import io
import re
from collections.abc import Sequence
from typing import Any

from PIL import Image

from pragcli.core.text import tidy
from pragcli.data.photos import Photo
from pragcli.decoding.protocol import Sentence
from pragcli.models.speakers.served.replies import Reply

DEFAULT_INSTRUCTION = "Write a short caption for this photo, in one sentence."

_LONGEST_SIDE = 1536
_JPEG_QUALITY = 92
_THOUGHT = re.compile(r"<think>.*?(</think>|$)", re.S)
_LABEL = re.compile(r"^([-*>]|#+|1\.) |^(caption|answer): ", re.I)
_QUOTED = re.compile(r'["“]([^"“”]*)["”]?')


def instruction_of(prompt: str | None) -> str:
    """Return a prompt as one instruction.

    The opening words are asked for and not filled in, since a server may continue an assistant's
    message, repeat it, answer it or reject it.
    """
    instruction, _, opening = map(str.strip, (prompt or "").partition("|"))
    return (instruction or DEFAULT_INSTRUCTION) + f' Begin with "{opening}".' * bool(opening)


def messages(instruction: str, items: Sequence[Photo | str]) -> list[dict[str, Any]]:
    """Return the chat that puts photos, or source texts, to the model."""
    photos = [_data_uri(item) for item in items if isinstance(item, Photo)]
    if not photos:
        return [{"role": "user", "content": "\n\n".join([instruction, *map(str, items)])}]
    parts = [{"type": "image_url", "image_url": {"url": photo}} for photo in photos]
    return [{"role": "user", "content": [*parts, {"type": "text", "text": instruction}]}]


def sentence_in(reply: Reply) -> Sentence:
    """Return a reply's first line of substance, without labels, quotes or Markdown."""
    # The line breaks stay, so that the tokens can be matched to the lines.
    content = _THOUGHT.sub(lambda found: "\n" * found[0].count("\n"), reply.message.content or "")
    lines = [(n, text) for n, line in enumerate(content.split("\n")) if (text := _plain(line))]
    is_cut = reply.finish_reason == "length"
    if not lines:
        return Sentence("", truncated=is_cut)
    number, text = next((line for line in lines if not line[1].endswith(":")), lines[0])
    truncated = is_cut and number == content.count("\n")
    log_probs, line = [], 0
    for token in (reply.logprobs and reply.logprobs.content) or ():
        if line <= number <= line + token.token.rstrip().count("\n"):
            log_probs.append(token.logprob)
        line += token.token.count("\n")
    if not log_probs:
        return Sentence(text, truncated=truncated)
    return Sentence(text, sum(log_probs), len(log_probs), truncated)


def _plain(line: str) -> str:
    text = _LABEL.sub("", tidy(line.replace("**", "")))
    return quoted[1].strip() if (quoted := _QUOTED.fullmatch(text)) else text


def _data_uri(photo: Photo) -> str:
    """Return the photo as a new JPEG file: upright, cropped to its box, and with no metadata."""
    image = photo.open()
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.LANCZOS)
    image.info.clear()
    image.save(content := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
