"""Measures, for each word of a caption, the signs that it may be false."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pragcli.core.devices import resolve_device
from pragcli.core.records import Context
from pragcli.items.kinds import IMAGE_TEXT_LISTENER
from pragcli.models.listening import find_listener
from pragcli.models.loading import ModelHandle, Models
from pragcli.models.nn.cpu_linear import has_onednn
from pragcli.models.presets import DESCRIBING_PROMPT, DESCRIBING_SPEAKER
from pragcli.models.speakers.pretrained.reading import TokenReading, read_sentences
from pragcli.risk.words import KINDS, Claim, find_claims, opening_length

PROBED_LAYER = 20  # of SmolVLM-500M's 32, it tells false words best on val
_CHARACTERS_READ = 400  # far more than any caption that the weights were fitted on


class CaptionSignals(NamedTuple):
    """Holds a row for each claim of a caption."""

    claims: list[Claim]
    values: list[dict[str, float]]
    hidden: np.ndarray
    log_prob: float  # of the whole caption


def inspecting_dtype(device: str) -> str:
    """Return the type in which the default models are fastest on a device."""
    return "int8" if has_onednn(resolve_device(device)) else "auto"


@dataclass(frozen=True)
class Inspector:
    """Sets captions against their photo, with the default captioner and image-text model."""

    speaker: Any
    listener: Any

    @classmethod
    def load(
        cls, models: Models, speaker: ModelHandle | None = None, listener: ModelHandle | None = None
    ) -> "Inspector":
        """Load the models, but for those that the caller has already."""
        speaker = speaker or models.speaker(DESCRIBING_SPEAKER, DESCRIBING_PROMPT)
        listener = listener or find_listener(models, IMAGE_TEXT_LISTENER, "`risk`", models.dtype)
        return cls(speaker.model, listener.model)

    def signals(self, context: Context, captions: Sequence[str]) -> list[CaptionSignals]:
        """Return the signals of several captions of one photo."""
        captions = [text[:_CHARACTERS_READ] for text in captions]
        spelled = [self.speaker.tokens_with_spans(text, opening_length(text)) for text in captions]
        tokens, spans = zip(*spelled, strict=True)
        readings = read_sentences(self.speaker.start([context]), tokens, PROBED_LAYER)
        fits = [scores[0] for scores in self.listener(captions, [[context]] * len(captions))]
        return list(map(_of_caption, captions, spans, readings, fits))


def _of_caption(
    caption: str, spans: Sequence[tuple[int, int]], reading: TokenReading, fit: float
) -> CaptionSignals:
    claims, values, last_tokens = find_claims(caption), [], []
    for place, claim in enumerate(claims):
        tokens = [n for n, (a, b) in enumerate(spans) if a < claim.end and b > claim.start]
        first, last = tokens[0], tokens[-1]
        last_tokens.append(last)
        values.append(
            {
                "log_prob": float(reading.log_prob[tokens].sum()),
                "entropy": float(reading.entropy[first]),
                "behind_best": float(reading.best_log_prob[first] - reading.log_prob[first]),
                "log_prob_before": float(reading.log_prob[max(0, first - 2) : first].sum()),
                "entropy_after": float(reading.entropy[min(last + 1, len(spans) - 1)]),
                "fit": fit,
                "place": place,
                "is_last": float(claim.end == claim.phrase[1]),
            }
            | {kind: float(claim.kind == kind) for kind in KINDS}
        )
    hidden = reading.hidden[last_tokens].numpy()
    return CaptionSignals(claims, values, hidden, float(reading.log_prob.sum()))
