"""A sentence encoder as a listener: which source is this translation or summary of?"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pragcli.core.files import file_fingerprint
from pragcli.core.progress import progress
from pragcli.core.records import Context
from pragcli.core.sequences import batched
from pragcli.models.hub import HubModel
from pragcli.models.listeners.protocol import Candidates
from pragcli.models.listeners.vectors import encode_in_windows, similarities, unit_vectors

_WINDOW = 128  # tokens
_TEXTS_AT_ONCE = 16
# E5's prefix and temperature are only in its model card. Its instruct models take another prompt.
_E5 = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?", re.IGNORECASE)


class TextListener:
    """Scores by the cosine of a sentence's vector and a source's."""

    def __init__(
        self,
        hub: HubModel,
        source: Callable[[Context], str],
        device: torch.device,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self._name, self._source = hub.name, source
        self._model = hub.sentence_encoder(device, dtype)
        stated = self._model.prompts.get(self._model.default_prompt_name)
        self._prefix = stated or ("query: " if _is_e5(hub) else "")
        self._scale = 100 if _is_e5(hub) else 20  # of the cosines, as in training
        self._vectors: dict[str, Tensor] = {}

    @staticmethod
    def identity(hub: HubModel) -> Any:
        """Return what decides the scores. A folder keeps the pooling and its like in subfolders."""
        files = sorted(path for path in Path(hub.name).glob("[!.]*/*") if path.is_file())
        return [hub.identity, {"e5": _is_e5(hub), "modules": list(map(file_fingerprint, files))}]

    @torch.inference_mode()
    def __call__(self, sentences: Sequence[str], candidates: Candidates) -> list[list[float]]:
        sources = [list(map(self._source, each)) for each in candidates]
        new = {*sentences, *(text for each in sources for text in each)} - self._vectors.keys()
        batches = batched(sorted(new, key=lambda text: (len(text), text)), _TEXTS_AT_ONCE)
        for batch in progress(batches, "The listener reads", len(batches)):
            vectors = encode_in_windows(batch, self._fits, self._encode)
            self._vectors.update(zip(batch, unit_vectors(vectors, self._name), strict=True))
        known = self._vectors
        return [
            similarities([known[text] for text in each], known[sentence], self._scale)
            for sentence, each in zip(sentences, sources, strict=True)
        ]

    def _fits(self, text: str) -> bool:
        tokens = self._model.tokenizer(self._prefix + text).input_ids
        return len(tokens) <= min(_WINDOW, self._model.max_seq_length)

    def _encode(self, windows: list[str]) -> Tensor:
        return self._model.encode(
            windows, prompt=self._prefix, convert_to_tensor=True, show_progress_bar=False
        )


def _is_e5(hub: HubModel) -> bool:
    return bool(_E5.fullmatch(Path(hub.name).name))
