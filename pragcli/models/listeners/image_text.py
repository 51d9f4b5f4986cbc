"""A pretrained image-text model, such as SigLIP or CLIP, in place of human raters."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from pragcli.core.errors import UserError
from pragcli.core.progress import progress
from pragcli.core.records import Context
from pragcli.core.sequences import batched
from pragcli.models.encoding_cache import EncodingCache
from pragcli.models.hub import HubModel
from pragcli.models.listeners.protocol import Candidates
from pragcli.models.listeners.vectors import encode_in_windows, similarities, unit_vectors
from pragcli.photos.opening import Photo

_SENTENCES_AT_ONCE = 16
_TEXTS_KEPT = 20_000


class ImageTextListener:
    """Scores by the cosine of a sentence's vector and a photo's, in the type of `encodings`."""

    def __init__(
        self, hub: HubModel, locate: Callable[[Context], Photo], encodings: EncodingCache
    ) -> None:
        self._name, self._locate, self._encodings = hub.name, locate, encodings
        self._model = hub.network("AutoModel", encodings.device, encodings.dtype)
        if not all(hasattr(self._model, part) for part in ("get_text_features", "logit_scale")):
            raise UserError(f"{hub.name} is not an image-text model like SigLIP or CLIP.")
        scale = self._model.logit_scale.detach().float().exp()
        unit_vectors(scale, hub.name)  # refuses NaN
        self._scale = scale.item()
        bias = getattr(self._model, "logit_bias", None)
        self._bias = None if bias is None else bias.detach().float().item()
        # Both families count positions from the left, and SigLIP 2's tokenizer may pad there.
        self._tokenizer = hub.load("AutoTokenizer", padding_side="right")
        self._images = hub.load("AutoImageProcessor")
        self._is_siglip = self._model.config.model_type.startswith("siglip")
        self._longest = self._model.config.text_config.max_position_embeddings
        self._texts: dict[str, Tensor] = {}

    @staticmethod
    def identity(hub: HubModel) -> Any:
        """Return what decides the scores. It sets apart those stored for SigLIP 2 as written."""
        is_siglip2 = str(hub.settings("config.json").get("model_type")).startswith("siglip") and (
            "Gemma" in str(hub.settings("tokenizer_config.json").get("tokenizer_class"))
        )
        return [hub.identity, "lower case"] if is_siglip2 else hub.identity

    def __call__(self, sentences: Sequence[str], candidates: Candidates) -> list[list[float]]:
        contexts = list(dict.fromkeys(context for each in candidates for context in each))
        photos = dict(zip(contexts, self.photo_vectors(contexts), strict=True))
        return [
            similarities([photos[context] for context in each], text, self._scale)
            for text, each in zip(self.text_vectors(sentences), candidates, strict=True)
        ]

    def support(self, sentences: Sequence[str], contexts: Sequence[Context]) -> list[float]:
        """Return the probability that each sentence is true of its photo, by SigLIP's sigmoid."""
        self.require_probabilities()
        logits = torch.tensor(self(sentences, [[context] for context in contexts])).double()
        return (logits.flatten() + (self._bias or 0)).sigmoid().tolist()

    def require_probabilities(self) -> None:
        """Raise `UserError` if the scores mean something only beside one another, as CLIP's do."""
        if self._bias is None:
            raise UserError(
                f"{self._name} only ranks sentences, as CLIP does, and gives no probability that "
                "one is true. To verify claims, name a SigLIP model or a chat model."
            )

    @torch.inference_mode()
    def photo_vectors(self, contexts: Sequence[Context]) -> Tensor:
        """Return each photo's unit vector in float32, [photos, size]."""
        vectors = [
            self._encodings.encoded(self._locate(context), self._encode_photo)
            for context in progress(contexts, "The listener looks", len(contexts))
        ]
        return self._stacked(vectors)

    @torch.inference_mode()
    def text_vectors(self, sentences: Sequence[str]) -> Tensor:
        """Return each sentence's unit vector in float32, [sentences, size]."""
        # SigLIP was trained on lower case, and not all of SigLIP 2's tokenizers see to that.
        texts = [text.lower() if self._is_siglip else text for text in sentences]
        if len(self._texts) > _TEXTS_KEPT:
            self._texts.clear()
        new = batched(sorted(set(texts) - self._texts.keys()), _SENTENCES_AT_ONCE)
        for batch in progress(new, "The listener reads", len(new)):
            vectors = encode_in_windows(batch, self._fits, self._encode_texts)
            self._texts.update(zip(batch, vectors, strict=True))
        return self._stacked([self._texts[text] for text in texts])

    def _stacked(self, vectors: list[Tensor]) -> Tensor:
        if not vectors:
            return torch.empty(0, 0, device=self._encodings.device)
        # A cache may hold vectors that were stored in another type, or unchecked.
        return unit_vectors(torch.stack([vector.float() for vector in vectors]), self._name)

    def _encode_photo(self, image: Image.Image) -> Tensor:
        inputs = self._images(image, return_tensors="pt")
        inputs = inputs.to(self._encodings.device, dtype=self._model.dtype)
        return unit_vectors(self._model.get_image_features(**inputs).pooler_output, self._name)[0]

    def _fits(self, text: str) -> bool:
        return len(self._tokenizer(text).input_ids) <= self._longest

    def _encode_texts(self, sentences: list[str]) -> Tensor:
        # SigLIP was trained on text padded to its full length and unmasked, and fails without that.
        inputs = self._tokenizer(
            sentences,
            padding="max_length" if self._is_siglip else "longest",
            max_length=self._longest,
            truncation=True,
            return_attention_mask=not self._is_siglip,
            return_tensors="pt",
        ).to(self._encodings.device)
        return self._model.get_text_features(**inputs).pooler_output
