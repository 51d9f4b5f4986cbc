"""Turning a prompt and photos into the inputs of a model that reads both."""

from collections.abc import Sequence
from typing import Any

from PIL import Image

# Left to open the answer itself, SmolVLM often starts "In the first image".
DEFAULT_PROMPT = "Write a short caption for this photo. | A photo of"

# These models have no chat template, and caption only when they are given their own task name.
_CAPTION_TASKS = {"paligemma": "caption en", "florence2": "<CAPTION>"}


class PromptWriter:
    """Splits a prompt at `|` into an instruction and the answer's opening words.

    With no `|`, the prompt is an instruction if the model takes one, and opening words if not.
    """

    def __init__(self, processor: Any, model_type: str, prompt: str | None) -> None:
        self._processor = processor
        self.chats = bool(getattr(processor, "chat_template", None))
        usual = DEFAULT_PROMPT if self.chats else _CAPTION_TASKS.get(model_type, "")
        instruction, bar, opening = map(str.strip, (prompt or usual).partition("|"))
        if not (usual or bar):
            instruction, opening = "", instruction
        self.instruction = instruction or _CAPTION_TASKS.get(model_type, "")
        self.opening, self._is_given = opening, bool(prompt)
        if hasattr(processor.image_processor, "do_image_splitting"):
            processor.image_processor.do_image_splitting = False  # or a photo is up to 17 tiles

    @property
    def forced_tokens(self) -> list[int]:
        """The opening's tokens, if `inputs` leaves them out, so that they must be fed after it."""
        if self.chats:
            return []
        return self._processor.tokenizer.encode(self.opening, add_special_tokens=False)

    def chat(self, photos: int, instruction: str) -> str:
        """Return a chat model's prompt, up to the end of the opening words."""
        content = [{"type": "image"}] * photos + [{"type": "text", "text": instruction}]
        chat = self._processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        return (
            f"{chat} {self.opening}" if self.opening and chat[-1].strip() else chat + self.opening
        )

    def inputs(self, images: Sequence[Image.Image], instruction: str | None = None) -> Any:
        """Return the processor's own inputs. The user's instruction comes before `instruction`."""
        if self._is_given or instruction is None:
            instruction = self.instruction
        if not self.chats:
            return self._processor(text=instruction or None, images=images, return_tensors="pt")
        chat = self.chat(len(images), instruction)
        start = self._processor.tokenizer.bos_token
        return self._processor(
            text=chat,
            images=list(images) or None,
            add_special_tokens=not (start and chat.startswith(start)),
            return_tensors="pt",
        )
