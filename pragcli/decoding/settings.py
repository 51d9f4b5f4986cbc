"""The methods by name, and the settings that each reads. This module imports no torch."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from pragcli.core import limits
from pragcli.core.errors import UserError, one_of, within
from pragcli.core.progress import log

_COMMON = ("max_length", "cut", "no_repeat")
_BEAM = ("beam", *_COMMON)
_SAMPLED = ("samples", "seed", *_COMMON)

READS: dict[str, tuple[str, ...]] = {
    "literal": _BEAM,
    "is": ("lam", *_BEAM),
    "semi-blind-is": ("lam", *_BEAM),
    "blind-is": ("lam", *_BEAM),
    "rs": ("lam", *_SAMPLED),
    "rs-listener": ("lam", *_SAMPLED),
    "rs-random": _SAMPLED,
    "bounded-is": ("lam", "cap", *_BEAM),
    "rsa": ("alpha", "reset_prior", *_BEAM),
    "consensus": _SAMPLED,
    "cyclic": ("alpha", *_SAMPLED),
    "issue": ("alpha", "beta", *_BEAM),
}
WITHOUT_DISTRACTORS = ("literal", "rs-random", "consensus", "cyclic")


def flag(setting: str) -> str:
    return "--lambda" if setting == "lam" else f"--{setting.replace('_', '-')}"


@dataclass(frozen=True)
class Settings:
    method: str = "is"
    lam: float = 0.5
    beam: int = 10
    samples: int = 10
    max_length: int | None = None  # None is the speaker's own
    cut: float = 0.0
    seed: int = 0
    no_repeat: int = 0
    cap: float = 8.0
    alpha: float = 1.0
    beta: float = 0.0
    reset_prior: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", one_of("--method", self.method, READS))
        for setting, low, high in (
            ("lam", 0, 1),
            ("beam", 1, limits.BEAM),
            ("samples", 1, limits.SAMPLES),
            ("max_length", 1, limits.CAPTION_TOKENS),
            ("cut", 0, 1),
            ("no_repeat", 0, limits.CAPTION_TOKENS),
            ("cap", 0, limits.COUNT),
            ("alpha", 0, limits.ALPHA),
            ("beta", 0, 1),
        ):
            within(flag(setting), getattr(self, setting), low, high)

    @property
    def is_sampled(self) -> bool:
        return "samples" in READS[self.method]

    @property
    def rows(self) -> int:
        return self.samples if self.is_sampled else self.beam

    def used(self) -> dict[str, Any]:
        """The settings that decide this method's captions; 1 and 1.0 are the same setting."""
        defaults = asdict(Settings())
        return {"method": self.method} | {
            name: float(value) if isinstance(defaults[name], float) else value
            for name, value in asdict(self).items()
            if name in READS[self.method]
        }

    def given(self, **choices: Any) -> "Settings":
        """These settings, with the choices that are not None."""
        if unknown := [name for name in choices if name not in asdict(self)]:
            raise UserError(f"There is no setting called '{unknown[0]}'.")
        return replace(self, **{k: value for k, value in choices.items() if value is not None})


def describe_settings(settings: Settings) -> str:
    used = settings.used()
    shown = [name for name in READS[settings.method] if used[name] or name in ("lam", "alpha")]
    return " ".join(f"{flag(name)} {used[name]}".removesuffix(" True") for name in shown)


def warn_of_unread(methods: Sequence[str], given: Iterable[str]) -> None:
    for name in given:
        if name != "seed" and not any(name in READS[method] for method in methods):
            log.warning("%s has no effect on %s.", flag(name), " or ".join(methods))
