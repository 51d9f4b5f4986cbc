"""A Hugging Face model as a speaker, whichever family it is of."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from pragcli.core.devices import precision
from pragcli.core.errors import UserError, first_line
from pragcli.core.text import tidy
from pragcli.data.photos import Photo
from pragcli.models.encoding_cache import EncodingCache
from pragcli.models.hub import HubModel
from pragcli.models.speakers.pretrained.decoder_only import DecoderOnly, TreeState
from pragcli.models.speakers.pretrained.encoder_decoder import CrossAttentionState, EncoderDecoder
from pragcli.models.speakers.pretrained.sequence_to_sequence import SequenceToSequence

_TESTED = ("idefics3", "smolvlm")
_TOLERANCE = 0.02  # nats; a wrong position or mask moves log-probabilities by 2 or more


class PretrainedSpeaker:
    """`locate` gives a context's photo or, with `of_text`, its source."""

    def __init__(
        self,
        hub: HubModel,
        prompt: str | None,
        locate: Callable[[Any], Any],
        encodings: EncodingCache,
        of_text: bool = False,
    ) -> None:
        self._locate, self.max_length = locate, 128 if of_text else 30
        self.rows_at_once = 96 if encodings.device.type == "cpu" else 384
        loader = "AutoModelForSeq2SeqLM" if of_text else "AutoModelForImageTextToText"
        model = hub.load(loader, dtype=torch.float32).to(encodings.device).eval()
        self._tokenizer = hub.load("AutoTokenizer")
        kind = model.config.model_type
        self.family: Any
        try:
            if of_text:
                self.family = SequenceToSequence(model, self._tokenizer, prompt)
            elif kind in ("blip", "vision-encoder-decoder"):
                images = hub.load("AutoImageProcessor")
                self.family = EncoderDecoder(model, images, self._tokenizer, prompt, encodings)
            else:
                self.family = DecoderOnly(model, hub.load("AutoProcessor"), prompt, encodings)
            if kind not in _TESTED:
                with precision(encodings.device, mixed=False):
                    self._check_cached_steps(encodings.device, of_text)
        except (TypeError, ValueError, AttributeError, RuntimeError, IndexError) as error:
            raise UserError(
                f"{hub.name} ({kind}) can't be decoded step by step here: {first_line(error)}. "
                "SmolVLM, BLIP and VisionEncoderDecoder models can, and on texts T5 and BART."
            ) from None
        ends = self.family.end_token
        self.end_tokens = ends if isinstance(ends, list) else [ends]
        added = {n for n, token in self._tokenizer.added_tokens_decoder.items() if token.special}
        size = model.config.get_text_config(decoder=True).vocab_size
        not_text = {*added, *self._tokenizer.all_special_ids, *range(len(self._tokenizer), size)}
        self.banned_tokens = sorted(n for n in not_text - set(self.end_tokens) if n < size)
        self._opening = self._tokenizer.encode(self.family.opening, add_special_tokens=False)
        self._space = " " if self._opening or isinstance(self.family, DecoderOnly) else ""

    def start(self, contexts: Sequence[Any]) -> TreeState | CrossAttentionState:
        return self.family.start([self._locate(context) for context in contexts])

    def text(self, tokens: Sequence[int]) -> str:
        said = [token for token in tokens if token not in self.end_tokens]
        return tidy(self._tokenizer.decode([*self._opening, *said], skip_special_tokens=True))

    def tokens(self, text: str) -> list[int]:
        rest = text.removeprefix(self.family.opening).strip()
        said = self._tokenizer.encode(f"{self._space}{rest}", add_special_tokens=False)
        return [*said, self.end_tokens[0]]

    @torch.inference_mode()
    def _check_cached_steps(self, device: torch.device, of_text: bool) -> None:
        """Some models keep their own positions, and would go wrong without a sign."""
        words = self._tokenizer.encode("a dog on the grass", add_special_tokens=False)
        first, second = torch.tensor([words[:2], words[-2:]], device=device)
        with tempfile.TemporaryDirectory() as folder:
            photo = Photo(Path(folder, "gradient.png"))
            Image.radial_gradient("L").save(photo.path)
            context = "a small bird" if of_text else photo
            state = self.family.start([context])
            state = state.advance(first.new_tensor([[0, 0]]), first[None])
            state = state.advance(first.new_tensor([[1, 0]]), second[None])
            expected = self.family.full_pass(context, torch.stack([first[1], second[0]]))
        gap = (state.log_probs[0, 0] - expected.float().log_softmax(dim=-1)).abs().max().item()
        if not gap < _TOLERANCE:
            raise ValueError(f"its cached steps differ from a full pass by {gap:.2f} nats")
