"""The message that asks a chat model for a caption."""

import base64
import io
from collections.abc import Sequence
from typing import Any

from PIL import Image

from pragcli.photos.opening import Photo

DEFAULT_INSTRUCTION = "Write a short caption for this photo, in one sentence."

_LONGEST_SIDE = 1536
_JPEG_QUALITY = 92
_BLANK_SIDE = 256


def instruction_of(prompt: str | None) -> str:
    """Return a prompt as one instruction.

    The opening words are asked for and not filled in, since a server may continue an assistant's
    message, repeat it, answer it or reject it.
    """
    instruction, _, opening = map(str.strip, (prompt or "").partition("|"))
    instruction = instruction or DEFAULT_INSTRUCTION
    return f'{instruction} Begin with "{opening}".' if opening else instruction


def messages(instruction: str, items: Sequence[Photo | str]) -> list[dict[str, Any]]:
    """Return the chat that puts photos, or source texts, to the model."""
    photos = [_part_of(item.open()) for item in items if isinstance(item, Photo)]
    if not photos:
        return [{"role": "user", "content": "\n\n".join([instruction, *map(str, items)])}]
    return [{"role": "user", "content": [*photos, {"type": "text", "text": instruction}]}]


def with_blank_items(chat: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return a chat with a grey picture for each of its photos, or a greeting for its text."""
    [message] = chat
    if isinstance(message["content"], str):
        return [message | {"content": "Say hello."}]
    *photos, instruction = message["content"]
    blank = _part_of(Image.new("RGB", (_BLANK_SIDE, _BLANK_SIDE), "grey"))
    return [message | {"content": [*[blank] * len(photos), instruction]}]


def _part_of(image: Image.Image) -> dict[str, Any]:
    """Return a picture as part of a message: a new JPEG file of bounded size, with no metadata."""
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.LANCZOS)
    image.info.clear()
    image.save(content := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY)
    uri = f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": uri}}
