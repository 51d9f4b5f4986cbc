"""Chat models that read a photo as part of their prompt, such as SmolVLM."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional
from transformers import DynamicCache
from transformers.modeling_outputs import BaseModelOutputWithPooling

from pragcli.data.photos import Photo
from pragcli.models.encoding_cache import EncodingCache
from pragcli.models.speakers.pretrained.caches import forked

# Left to open the answer itself, SmolVLM often starts "In the first image".
DEFAULT_PROMPT = "Write a short caption for this photo. | A photo of"


@dataclass(frozen=True)
class TreeState:
    """A context's rows share one cache, which only grows; a mask says what each row may see.

    So the prompt is stored once a context and not once a row, and reordering copies no keys.
    """

    model: Any
    cache: Any
    visible: Tensor  # [contexts, rows, cached tokens]
    position: Tensor  # [contexts] of the next token
    log_probs: Tensor

    def select(self, contexts: Tensor) -> "TreeState":
        tensors = (self.visible, self.position, self.log_probs)
        return TreeState(self.model, forked(self.cache, contexts), *(t[contexts] for t in tensors))

    def advance(self, parents: Tensor, tokens: Tensor) -> "TreeState":
        (count, rows), device = tokens.shape, tokens.device
        ancestors = self.visible[torch.arange(count, device=device)[:, None], parents]
        itself = torch.eye(rows, dtype=torch.bool, device=device).expand(count, -1, -1)
        visible = torch.cat([ancestors, itself], dim=-1)
        mask = torch.where(visible, 0, -torch.inf).to(self.model.dtype)
        output = self.model(
            input_ids=tokens,
            attention_mask=mask[:, None],
            position_ids=self.position[:, None].expand(-1, rows),
            cache=forked(self.cache),
            use_cache=True,
        )
        log_probs = output.logits.float().log_softmax(dim=-1)
        return replace(
            self,
            cache=output.cache,
            visible=visible,
            position=self.position + 1,
            log_probs=log_probs,
        )


class DecoderOnly:
    """A prompt is an instruction; after a `|`, it gives the answer's opening words."""

    def __init__(
        self, model: Any, processor: Any, prompt: str | None, encodings: EncodingCache
    ) -> None:
        self._model, self._processor, self._encodings = model, processor, encodings
        instruction, _, opening = (prompt or DEFAULT_PROMPT).partition("|")
        self.opening = opening.strip()
        content = [{"type": "image"}, {"type": "text", "text": instruction.strip()}]
        self._chat = processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        if self.opening:
            self._chat += self.opening if self._chat[-1].isspace() else f" {self.opening}"
        if hasattr(processor.image_processor, "do_image_splitting"):
            processor.image_processor.do_image_splitting = False  # or a photo is up to 17 tiles
        self.end_token = model.generation_config.eos_token_id

    def start(self, photos: Sequence[Photo]) -> TreeState:
        prompts = [self._read_prompt(photo) for photo in photos]
        lengths = [prompt.cache.get_seq_length() for prompt in prompts]
        longest, device = max(lengths), self._model.device

        def joined(tensors: Sequence[Tensor]) -> Tensor:
            return torch.cat([functional.pad(t, (0, 0, 0, longest - t.shape[2])) for t in tensors])

        layers = zip(*(prompt.cache.layers for prompt in prompts), strict=True)
        cache = DynamicCache(
            (joined([one.keys for one in layer]), joined([one.values for one in layer]))
            for layer in layers
        )
        position = torch.tensor(lengths, device=device)
        visible = torch.arange(longest, device=device) < position[:, None, None]
        log_probs = torch.cat([prompt.logits for prompt in prompts]).float().log_softmax(dim=-1)
        return TreeState(self._model, cache, visible, position, log_probs)

    def full_pass(self, photo: Photo, tokens: Tensor) -> Tensor:
        inputs = self._inputs(photo.open())
        inputs["input_ids"] = torch.cat([inputs["input_ids"], tokens[None]], dim=1)
        inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
        return self._model(**inputs, use_cache=False, logits_to_keep=1).logits[0, -1]

    def _inputs(self, image: Image.Image) -> dict[str, Tensor]:
        inputs = self._processor(text=self._chat, images=[image], return_tensors="pt")
        return dict(inputs.to(self._model.device, dtype=self._model.dtype))

    def _read_prompt(self, photo: Photo) -> Any:
        """One photo at a time, so that no prompt is padded while it is read."""
        inputs = self._inputs(photo.open())
        prompt = inputs.pop("input_ids")
        inputs.pop("attention_mask", None)
        features = self._encodings.encoded(
            photo, lambda _: torch.cat(list(self._model.get_image_features(**inputs).pooler_output))
        )
        seen: Any = [features]
        return self._model(
            input_ids=prompt,
            mm_encoder_outputs={"image": BaseModelOutputWithPooling(pooler_output=seen)},
            use_cache=True,
            logits_to_keep=1,
        )
