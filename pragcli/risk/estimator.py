"""Weighs the signals of each word into the chance that a caption holds a false detail."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError
from scipy.special import expit, log_expit, logit

from pragcli.core.errors import UserError
from pragcli.core.files import fingerprint, read_json
from pragcli.core.records import Context, Record
from pragcli.models.loading import ModelHandle, Models
from pragcli.risk.signals import CaptionSignals, Inspector
from pragcli.risk.words import Claim

WEIGHTS = Path(__file__).with_name("weights.json")
_SUREST = 1e-4  # no chance is nearer than this to 0 or 1


class Calibration(Record):
    """Maps the log-odds that the words give to those that hold for one speaker's captions."""

    slope: float = 1.0
    intercept: float = 0.0

    def chance(self, log_odds: Any) -> Any:
        return expit(self.slope * log_odds + self.intercept)


class Weights(Record):
    """Holds a logistic regression that says whether a word is false."""

    signals: dict[str, float]
    probe: list[float]  # for the captioner's hidden state
    intercept: float
    calibration: Calibration = Calibration()

    def of_words(self, found: CaptionSignals) -> np.ndarray:
        """Return the log-odds that each of a caption's claims is false."""
        measured = [sum(w * row[name] for name, w in self.signals.items()) for row in found.values]
        probed = [hidden @ self._probe for hidden in found.hidden]
        return np.add(measured, probed) + self.intercept

    @cached_property
    def _probe(self) -> np.ndarray:
        return np.array(self.probe)


def any_false(word_log_odds: np.ndarray) -> float:
    """Return the log-odds that at least one word is false, if each errs on its own."""
    return float(logit(np.clip(-np.expm1(log_expit(-word_log_odds).sum()), _SUREST, 1 - _SUREST)))


@cache
def shipped_weights() -> Weights:
    return Weights(**read_json(WEIGHTS))


def _read_calibration(path: Path) -> Calibration:
    """Return the calibration in a file that `pragcap fit-risk` wrote."""
    content = read_json(path)
    try:
        return Calibration(slope=content["slope"], intercept=content["intercept"])
    except (KeyError, TypeError, ValidationError):
        raise UserError(f"`risk` {path} is not a file that `pragcap fit-risk` wrote.") from None


class Risk(NamedTuple):
    """Says how likely a caption is to hold a false detail, and where."""

    chance: float
    log_odds: float  # before calibration
    doubt: str | None  # the phrase most in doubt
    claim: Claim | None  # and its most doubtful word


class RiskEstimator:
    """Estimates the risk of any English captions. Its models are loaded when first needed."""

    def __init__(
        self, load: Callable[[], Inspector], calibration: Calibration | None = None
    ) -> None:
        self._load, self._weights = load, shipped_weights()
        self._calibration = calibration or self._weights.calibration

    @cached_property
    def fingerprint(self) -> str:
        """A hash that changes when the estimates do."""
        return fingerprint([self._weights.model_dump(), self._calibration.model_dump()])

    @cached_property
    def _inspector(self) -> Inspector:
        return self._load()

    def __call__(self, context: Context, captions: Sequence[str]) -> list[Risk]:
        """Return the risks of several captions of one photo."""
        return list(map(self._risk, captions, self._inspector.signals(context, captions)))

    def _risk(self, caption: str, found: CaptionSignals) -> Risk:
        log_odds = any_false(of_words := self._weights.of_words(found))
        claim = found.claims[of_words.argmax()] if found.claims else None
        doubt = caption[slice(*claim.phrase)] if claim else None
        return Risk(round(float(self._calibration.chance(log_odds)), 3), log_odds, doubt, claim)


def risk_estimator(
    option: str | None, models: Models, speaker: ModelHandle | None = None
) -> RiskEstimator | None:
    """Return the estimator that the option `risk` asks for, if any."""
    if option is None or option.lower() == "none":
        return None
    calibration = None if option.lower() == "built-in" else _read_calibration(Path(option))
    return RiskEstimator(partial(Inspector.load, models, speaker), calibration)
