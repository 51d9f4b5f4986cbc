"""A pretrained image-text model, such as SigLIP or CLIP, in place of human raters."""

from collections.abc import Callable, Sequence

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from pragcli.core.errors import UserError
from pragcli.core.progress import log, progress
from pragcli.core.records import Context
from pragcli.core.sequences import batched
from pragcli.data.photos import Photo
from pragcli.models.encoding_cache import EncodingCache
from pragcli.models.hub import HubModel
from pragcli.models.listeners.protocol import Candidates

_SENTENCES_AT_ONCE = 16


class ImageTextListener:
    def __init__(
        self, hub: HubModel, locate: Callable[[Context], Photo], encodings: EncodingCache
    ) -> None:
        self._locate, self._encodings = locate, encodings
        self._model = hub.load("AutoModel", dtype=torch.float32).to(encodings.device).eval()
        if not all(hasattr(self._model, part) for part in ("get_text_features", "logit_scale")):
            raise UserError(
                f"--listener {hub.name} is not an image-text model like SigLIP or CLIP."
            )
        self._tokenizer, self._images = hub.load("AutoTokenizer"), hub.load("AutoImageProcessor")
        self._longest = self._model.config.text_config.max_position_embeddings
        self._heard: dict[str, Tensor] = {}

    @torch.inference_mode()
    def __call__(self, sentences: Sequence[str], candidates: Candidates) -> list[list[float]]:
        contexts = list(dict.fromkeys(context for each in candidates for context in each))
        seen = {
            context: self._encodings.encoded(self._locate(context), self._photo_vector)
            for context in progress(contexts, "The listener looks", len(contexts))
        }
        new = batched(sorted(set(sentences) - self._heard.keys()), _SENTENCES_AT_ONCE)
        for batch in progress(new, "The listener reads", len(new)):
            self._heard.update(zip(batch, self._sentence_vectors(batch), strict=True))
        scale = self._model.logit_scale.exp()
        return [
            (scale * torch.stack([seen[context] for context in each]) @ self._heard[text]).tolist()
            for text, each in zip(sentences, candidates, strict=True)
        ]

    def _photo_vector(self, image: Image.Image) -> Tensor:
        inputs = self._images(image, return_tensors="pt").to(self._encodings.device)
        return functional.normalize(self._model.get_image_features(**inputs).pooler_output)[0]

    def _sentence_vectors(self, sentences: list[str]) -> Tensor:
        if cut := sum(len(ids) > self._longest for ids in self._tokenizer(sentences)["input_ids"]):
            log.warning("The listener reads only %d tokens of %d captions.", self._longest, cut)
        # SigLIP was trained on text padded to its full length and unmasked, and fails without that.
        is_siglip = self._model.config.model_type.startswith("siglip")
        inputs = self._tokenizer(
            sentences,
            padding="max_length" if is_siglip else "longest",
            max_length=self._longest,
            truncation=True,
            return_attention_mask=not is_siglip,
            return_tensors="pt",
        ).to(self._encodings.device)
        return functional.normalize(self._model.get_text_features(**inputs).pooler_output)
