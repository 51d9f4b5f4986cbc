"""A sentence encoder as a listener: which source is this translation or summary of?"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from pragcli.core.errors import UserError
from pragcli.core.progress import progress
from pragcli.core.records import Context
from pragcli.core.sequences import batched
from pragcli.models.hub import HubModel
from pragcli.models.listeners.protocol import Candidates

_WINDOW = 128  # tokens; a longer text is the mean of its windows, so nothing is cut
_SHARPNESS = 20  # the scale of cosines at which these models are trained
_TEXTS_AT_ONCE = 16


class TextListener:
    def __init__(self, hub: HubModel, source: Callable[[Context], str], device: torch.device):
        self._source, self._tokenizer = source, hub.load("AutoTokenizer")
        self._model = hub.load("AutoModel", dtype=torch.float32).to(device).eval()
        if self._model.config.is_encoder_decoder or hasattr(self._model, "logit_scale"):
            raise UserError(f"On texts, --listener takes a sentence encoder; {hub.name} is none.")
        self._vectors: dict[str, Tensor] = {}

    @torch.inference_mode()
    def __call__(self, sentences: Sequence[str], candidates: Candidates) -> list[list[float]]:
        sources = [list(map(self._source, each)) for each in candidates]
        new = {*sentences, *(text for each in sources for text in each)} - self._vectors.keys()
        batches = batched(sorted(new, key=lambda text: (len(text), text)), _TEXTS_AT_ONCE)
        for batch in progress(batches, "The listener reads", len(batches)):
            self._vectors.update(zip(batch, self._embed(batch), strict=True))
        known = self._vectors
        return [
            (_SHARPNESS * torch.stack([known[text] for text in each]) @ known[sentence]).tolist()
            for sentence, each in zip(sentences, sources, strict=True)
        ]

    def _embed(self, texts: list[str]) -> Tensor:
        inputs = self._tokenizer(
            texts,
            padding=True,
            truncation=True,
            max_length=_WINDOW,
            return_overflowing_tokens=True,
            return_tensors="pt",
        ).to(self._model.device)
        owners = inputs.pop("overflow_to_sample_mapping")
        sums = (self._model(**inputs)[0] * inputs["attention_mask"][..., None]).sum(dim=1)
        return functional.normalize(
            sums.new_zeros(len(texts), sums.shape[1]).index_add(0, owners, sums)
        )
