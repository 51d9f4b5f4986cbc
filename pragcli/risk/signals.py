"""Measures, for each word of a caption, the signs that it may be false."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pragcli.core.devices import resolve_device
from pragcli.core.records import Context
from pragcli.items.outside_items import OutsideItems
from pragcli.items.workspace import Workspace
from pragcli.models.answerer import Answerer
from pragcli.models.loading import ModelHandle, Models
from pragcli.models.nn.cpu_linear import has_onednn
from pragcli.models.presets import DESCRIBING_PROMPT, DESCRIBING_SPEAKER, RISK_ANSWERER
from pragcli.models.speakers.pretrained.reading import TokenReading, read_sentences
from pragcli.risk.questions import answered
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


def inspecting_models(workspace: Workspace, device: str, source: OutsideItems) -> Models:
    """Return a loader of the models of `risk`, for a command that has no speaker of its own."""
    return Models(workspace, device, source=source, dtype=inspecting_dtype(device))


@dataclass(frozen=True)
class Inspector:
    """Sets captions against their photo, with the default captioner and a second opinion."""

    speaker: Any
    answerer: Answerer

    @classmethod
    def load(cls, models: Models, speaker: ModelHandle | None = None) -> "Inspector":
        """Load the models. A caller that has the default speaker already can give it."""
        speaker = speaker or models.speaker(DESCRIBING_SPEAKER, DESCRIBING_PROMPT)
        hub = models.hub(RISK_ANSWERER, "`risk`")
        return cls(speaker.model, Answerer(hub, models.source.photo, models.device, models.dtype))

    def signals(self, context: Context, captions: Sequence[str]) -> list[CaptionSignals]:
        """Return the signals of several captions of one photo."""
        captions = [text[:_CHARACTERS_READ] for text in captions]
        spelled = [self.speaker.tokens_with_spans(text, opening_length(text)) for text in captions]
        tokens, spans = zip(*spelled, strict=True)
        readings = read_sentences(self.speaker.start([context]), tokens, PROBED_LAYER)
        answers = answered(partial(self.answerer, context), captions)
        return list(map(_of_caption, captions, spans, readings, answers))


def _of_caption(
    caption: str,
    spans: Sequence[tuple[int, int]],
    reading: TokenReading,
    answers: list[dict[str, float]],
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
                "place": place,
                "is_last": float(claim.end == claim.phrase[1]),
            }
            | answers[place]
            | {kind: float(claim.kind == kind) for kind in KINDS}
        )
    hidden = reading.hidden[last_tokens].numpy()
    return CaptionSignals(claims, values, hidden, float(reading.log_prob.sum()))
