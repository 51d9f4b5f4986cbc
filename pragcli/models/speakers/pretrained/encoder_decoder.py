"""Captioners whose decoder attends to an encoded photo: VisionEncoderDecoder and BLIP."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from pragcli.models.encoding_cache import EncodingCache
from pragcli.models.speakers.pretrained.caches import forked
from pragcli.models.speakers.pretrained.preparation import first_set
from pragcli.photos.opening import Photo


@dataclass(frozen=True)
class CrossAttentionState:
    decoder: Any
    source: dict[str, Tensor]  # the arguments that a context fixes, [contexts x rows, ...]
    cache: Any
    log_probs: Tensor

    @classmethod
    def after(
        cls, decoder: Any, source: dict[str, Tensor], cache: Any, tokens: Tensor
    ) -> "CrossAttentionState":
        """Read `tokens`, [contexts, rows, length]."""
        output = decoder(input_ids=tokens.flatten(0, 1), **source, cache=cache, use_cache=True)
        log_probs = output.logits[:, -1].float().log_softmax(dim=-1).to(tokens.device)
        return cls(decoder, source, output.cache, log_probs.unflatten(0, tokens.shape[:2]))

    def select(self, contexts: Tensor) -> "CrossAttentionState":
        source, cache = self._rows(self._places()[contexts].flatten())
        return CrossAttentionState(self.decoder, source, cache, self.log_probs[contexts])

    def advance(self, parents: Tensor, tokens: Tensor) -> "CrossAttentionState":
        rows = self._places().gather(1, parents).flatten()
        if parents.shape != self.log_probs.shape[:2]:
            return self.after(self.decoder, *self._rows(rows), tokens[..., None])
        # A context's rows have one source, so reordering them need not copy it.
        cache = forked(self.cache)
        cache.self_attention_cache.reorder_cache(rows)
        return self.after(self.decoder, self.source, cache, tokens[..., None])

    def _rows(self, rows: Tensor) -> tuple[dict[str, Tensor], Any]:
        return {name: tensor[rows] for name, tensor in self.source.items()}, forked(
            self.cache, rows
        )

    def _places(self) -> Tensor:
        contexts, rows, _ = self.log_probs.shape
        return torch.arange(contexts * rows, device=self.log_probs.device).view(contexts, rows)


class EncoderDecoder:
    """These models take no instructions: a prompt is the caption's opening words."""

    def __init__(
        self, model: Any, images: Any, tokenizer: Any, prompt: str | None, encodings: EncodingCache
    ) -> None:
        self._images, self._encodings, self.opening = images, encodings, prompt or ""
        if model.config.model_type == "blip":
            # BLIP's own `generate` puts BOS in place of the tokenizer's CLS, and stops on SEP.
            self._encoder, self._decoder = model.vision_model, model.text_decoder
            text = model.config.text_config
            first, self.end_token = text.bos_token_id, text.sep_token_id
        else:
            self._encoder, self._decoder = model.encoder, model.decoder
            sources = (model.generation_config, model.config, model.config.decoder)
            first = first_set(sources, "decoder_start_token_id", "bos_token_id")
            self.end_token = first_set(sources, "eos_token_id")
        self._bridge = getattr(model, "enc_to_dec_proj", torch.nn.Identity())
        opening = tokenizer.encode(self.opening, add_special_tokens=False)
        self._prompt = torch.tensor([first, *opening], device=model.device)

    def start(self, photos: Sequence[Photo]) -> CrossAttentionState:
        # One BLIP can be both a speaker and a listener, which encode a photo differently.
        encoded = torch.cat([self._encodings.encoded(p, self._encode, "speaker") for p in photos])
        prompts = self._prompt.expand(len(photos), 1, -1)
        return CrossAttentionState.after(
            self._decoder, {"encoder_hidden_states": encoded}, None, prompts
        )

    def full_pass(self, photo: Photo, tokens: Tensor) -> Tensor:
        said, encoded = torch.cat([self._prompt, tokens])[None], self._encode(photo.open())
        output = self._decoder(input_ids=said, encoder_hidden_states=encoded, use_cache=False)
        return output.logits[0, -1]

    def _encode(self, image: Image.Image) -> Tensor:
        pixels = self._images(image, return_tensors="pt")["pixel_values"]
        pixels = pixels.to(self._prompt.device, self._encoder.dtype)
        return self._bridge(self._encoder(pixel_values=pixels)[0])
