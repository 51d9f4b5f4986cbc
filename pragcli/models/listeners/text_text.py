"""A sentence encoder as a listener: which source is this translation or summary of?"""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from pragcli.core.devices import precision
from pragcli.core.errors import UserError, first_line
from pragcli.core.progress import progress
from pragcli.core.records import Context
from pragcli.core.sequences import batched
from pragcli.models.hub import HubModel
from pragcli.models.listeners.protocol import Candidates
from pragcli.models.listeners.sentence_settings import SentenceSettings
from pragcli.models.listeners.vectors import similarities, unit_vectors

_WINDOW = 128  # tokens; a longer text is the mean of its windows, so nothing is cut
_TEXTS_AT_ONCE = 16


class TextListener:
    """Scores by the cosine of a sentence's vector and a source's."""

    def __init__(
        self,
        hub: HubModel,
        source: Callable[[Context], str],
        device: torch.device,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self._name, self._source, self._device = hub.name, source, device
        self._tokenizer = hub.load("AutoTokenizer", padding_side="right")
        self._model = hub.network("AutoModel", device, dtype)
        if self._model.config.is_encoder_decoder or hasattr(self._model, "logit_scale"):
            raise UserError(f"On texts, --listener takes a sentence encoder; {hub.name} is none.")
        self._settings = SentenceSettings.of(hub)
        self._head = nn.Sequential(*(_dense(hub, at) for at in self._settings.dense)).to(device)
        self._vectors: dict[str, Tensor] = {}

    @staticmethod
    def identity(hub: HubModel) -> Any:
        """Return what decides the scores: the model, and its settings unless they are usual."""
        identity, settings = hub.identity, SentenceSettings.of(hub)
        return identity if settings == SentenceSettings() else [identity, _as_json(settings)]

    @torch.inference_mode()
    def __call__(self, sentences: Sequence[str], candidates: Candidates) -> list[list[float]]:
        sources = [list(map(self._source, each)) for each in candidates]
        new = {*sentences, *(text for each in sources for text in each)} - self._vectors.keys()
        batches = batched(sorted(new, key=lambda text: (len(text), text)), _TEXTS_AT_ONCE)
        for batch in progress(batches, "The listener reads", len(batches)):
            self._vectors.update(zip(batch, self._embed(batch), strict=True))
        known = self._vectors
        return [
            similarities([known[text] for text in each], known[sentence], self._settings.scale)
            for sentence, each in zip(sentences, sources, strict=True)
        ]

    def _embed(self, texts: list[str]) -> Tensor:
        inputs = self._windows([t.lower() for t in texts] if self._settings.lower_case else texts)
        owners, mask = inputs.pop("overflow_to_sample_mapping"), inputs["attention_mask"]
        states = self._model(**inputs)[0].float()
        with precision(self._device, mixed=False):
            lengths = mask.sum(dim=1, keepdim=True).float()
            shares = lengths / _sums(lengths, owners, len(texts))[owners].clamp(min=1)
            pooled = _pooled(states, mask.bool(), self._settings.pooling)
            return unit_vectors(self._head(_sums(shares * pooled, owners, len(texts))), self._name)

    def _windows(self, texts: list[str]) -> Any:
        """Return the model's inputs for each window, and the number of the text that it is of."""
        cutting = {"truncation": True, "max_length": _WINDOW, "return_overflowing_tokens": True}
        if not (prefix := self._settings.prefix):
            inputs = self._tokenizer(texts, padding=True, return_tensors="pt", **cutting)
            return inputs.to(self._device)
        # Every window needs the prefix, so the texts are cut before it is added.
        cut = self._tokenizer(
            texts, add_special_tokens=False, return_offsets_mapping=True, **cutting
        )
        owners = cut["overflow_to_sample_mapping"]
        windows = [
            prefix + (texts[owner][spans[0][0] : spans[-1][1]] if spans else "")
            for owner, spans in zip(owners, cut["offset_mapping"], strict=True)
        ]
        inputs = self._tokenizer(windows, padding=True, truncation=True, return_tensors="pt")
        inputs["overflow_to_sample_mapping"] = torch.tensor(owners)
        return inputs.to(self._device)


def _as_json(settings: SentenceSettings) -> dict[str, Any]:
    """Return the settings as a manifest gives them back, so that the two compare equal."""
    return asdict(settings) | {"dense": list(settings.dense)}


def _sums(rows: Tensor, owners: Tensor, count: int) -> Tensor:
    return rows.new_zeros(count, rows.shape[1]).index_add(0, owners, rows)


def _pooled(states: Tensor, mask: Tensor, pooling: str) -> Tensor:
    """Return one vector for each row of states [rows, tokens, size], padded on the right."""
    if pooling == "cls":
        return states[:, 0]
    if pooling == "lasttoken":
        return states[torch.arange(len(states)), mask.sum(dim=1) - 1]
    if pooling == "max":
        return states.masked_fill(~mask[..., None], -torch.inf).amax(dim=1)
    return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True).clamp(min=1)


def _dense(hub: HubModel, folder: str) -> nn.Module:
    """Return one of the layers that some encoders, such as LaBSE, have after their pooling."""
    config = hub.settings(f"{folder}/config.json")
    try:
        if path := hub.file(f"{folder}/model.safetensors"):
            weights = load_file(path)
        elif path := hub.file(f"{folder}/pytorch_model.bin"):
            weights = torch.load(path, map_location="cpu", weights_only=True)
        else:
            raise FileNotFoundError("it has no weights")
        linear = nn.Linear(config["in_features"], config["out_features"], config["bias"])
        linear.load_state_dict({key.removeprefix("linear."): w for key, w in weights.items()})
        return nn.Sequential(linear, getattr(nn, config["activation_function"].split(".")[-1])())
    except Exception as error:  # damaged files raise many unrelated types
        raise UserError(f"{folder} of {hub.name} can't be loaded ({first_line(error)}).") from None
