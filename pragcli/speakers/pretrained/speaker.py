"""A Hugging Face captioner as a speaker, whichever family it is of."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from PIL import Image

from pragcli.common.devices import precision
from pragcli.common.errors import UserError, first_line
from pragcli.common.hub import HubModel
from pragcli.common.text import tidy
from pragcli.speakers.pretrained.decoder_only import DecoderOnly, TreeState
from pragcli.speakers.pretrained.encoder_decoder import CrossAttentionState, EncoderDecoder
from pragcli.store.memo import PhotoMemo
from pragcli.store.photos import Photo
from pragcli.store.records import Context

_TESTED = ("idefics3", "smolvlm")
_TOLERANCE = 0.02  # nats; a wrong position or mask moves log-probabilities by 2 or more


class PretrainedSpeaker:
    max_length = 30

    def __init__(
        self, hub: HubModel, prompt: str | None, locate: Callable[[Context], Photo], memo: PhotoMemo
    ) -> None:
        self._locate = locate
        self.rows_at_once = 96 if memo.device.type == "cpu" else 384
        model = hub.load("AutoModelForImageTextToText", dtype=torch.float32).to(memo.device).eval()
        self._tokenizer = hub.load("AutoTokenizer")
        kind = model.config.model_type
        self.family: DecoderOnly | EncoderDecoder
        try:
            if kind in ("blip", "vision-encoder-decoder"):
                images = hub.load("AutoImageProcessor")
                self.family = EncoderDecoder(model, images, self._tokenizer, prompt, memo)
            else:
                self.family = DecoderOnly(model, hub.load("AutoProcessor"), prompt, memo)
            if kind not in _TESTED:
                with precision(memo.device, mixed=False):
                    self._check_cached_steps(memo.device)
        except (TypeError, ValueError, AttributeError, RuntimeError, IndexError) as error:
            raise UserError(
                f"{hub.name} ({kind}) can't be decoded step by step here: {first_line(error)}. "
                "SmolVLM, BLIP and VisionEncoderDecoder models can."
            ) from None
        ends = self.family.end_token
        self.end_tokens = ends if isinstance(ends, list) else [ends]
        added = {n for n, token in self._tokenizer.added_tokens_decoder.items() if token.special}
        size = model.config.get_text_config(decoder=True).vocab_size
        not_text = {*added, *self._tokenizer.all_special_ids, *range(len(self._tokenizer), size)}
        self.banned_tokens = sorted(n for n in not_text - set(self.end_tokens) if n < size)
        self._opening = self._tokenizer.encode(self.family.opening, add_special_tokens=False)

    def start(self, contexts: Sequence[Context]) -> TreeState | CrossAttentionState:
        return self.family.start([self._locate(context) for context in contexts])

    def text(self, tokens: Sequence[int]) -> str:
        said = [token for token in tokens if token not in self.end_tokens]
        return tidy(self._tokenizer.decode([*self._opening, *said], skip_special_tokens=True))

    def tokens(self, text: str) -> list[int]:
        rest = text.removeprefix(self.family.opening).strip()
        return [*self._tokenizer.encode(f" {rest}", add_special_tokens=False), self.end_tokens[0]]

    @torch.inference_mode()
    def _check_cached_steps(self, device: torch.device) -> None:
        """Some models keep their own positions, and would go wrong without a sign."""
        words = self._tokenizer.encode("a dog on the grass", add_special_tokens=False)
        first, second = torch.tensor([words[:2], words[-2:]], device=device)
        with tempfile.TemporaryDirectory() as folder:
            photo = Photo(Path(folder, "gradient.png"))
            Image.radial_gradient("L").save(photo.path)
            state = self.family.start([photo])
            state = state.advance(first.new_tensor([[0, 0]]), first[None])
            state = state.advance(first.new_tensor([[1, 0]]), second[None])
            expected = self.family.full_pass(photo, torch.stack([first[1], second[0]]))
        gap = (state.log_probs[0, 0] - expected.float().log_softmax(dim=-1)).abs().max().item()
        if not gap < _TOLERANCE:
            raise ValueError(f"its cached steps differ from a full pass by {gap:.2f} nats")
