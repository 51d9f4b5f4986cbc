"""Models that turn a text into a text, such as T5, BART and Marian."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pragcli.models.speakers.pretrained.encoder_decoder import CrossAttentionState, first_set


class SequenceToSequence:
    """A prompt goes before the source; after a `|`, it gives the output's opening tokens."""

    def __init__(self, model: Any, tokenizer: Any, prompt: str | None) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._prefix, _, self.opening = map(str.strip, (prompt or "").partition("|"))
        sources = (model.generation_config, model.config)
        self.end_token = first_set(sources, "eos_token_id")
        first = [first_set(sources, "decoder_start_token_id", "bos_token_id")]
        first += {first_set(sources, "forced_bos_token_id")} - {None}  # BART's second token
        opening = tokenizer.encode(self.opening, add_special_tokens=False)
        self._prompt = torch.tensor([*first, *opening], device=model.device)
        positions = first_set([model.config], "max_position_embeddings", "n_positions")
        self.longest: int = min(tokenizer.model_max_length, positions or 2**20)

    def overlong(self, sources: Sequence[str]) -> list[bool]:
        return [len(ids) > self.longest for ids in self._tokens(sources, verbose=False).input_ids]

    def start(self, sources: Sequence[str]) -> CrossAttentionState:
        prompts = self._prompt.expand(len(sources), 1, -1)
        return CrossAttentionState.after(self._decoder, self._encode(sources), None, prompts)

    def full_pass(self, source: str, tokens: Tensor) -> Tensor:
        said = torch.cat([self._prompt, tokens])[None]
        return self._decoder(said, **self._encode([source]), use_cache=False).logits[0, -1]

    def _tokens(self, sources: Sequence[str], **options: Any) -> Any:
        return self._tokenizer([f"{self._prefix} {text}".strip() for text in sources], **options)

    def _encode(self, sources: Sequence[str]) -> dict[str, Tensor]:
        inputs = self._tokens(
            sources,
            padding=True,
            padding_side="right",
            truncation=True,
            max_length=self.longest,
            return_tensors="pt",
        ).to(self._model.device)
        mask = inputs.attention_mask
        encoded = self._model.get_encoder()(input_ids=inputs.input_ids, attention_mask=mask)[0]
        return {"encoded": encoded, "attention_mask": mask}

    def _decoder(self, input_ids: Tensor, encoded: Tensor, **more: Any) -> Any:
        return self._model(decoder_input_ids=input_ids, encoder_outputs=(encoded,), **more)
