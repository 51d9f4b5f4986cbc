"""The options of `train`, and the checks of them that need no run."""

from dataclasses import dataclass

from pragcli.core import limits
from pragcli.core.errors import UserError, one_of, within
from pragcli.items.workspace import plain_name
from pragcli.models.catalog import model_names
from pragcli.models.listening import RESERVED_NAMES
from pragcli.models.presets import PRESETS
from pragcli.training.objectives import LIKELIHOOD, OBJECTIVES


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """The options that decide which model `train` makes. `pragcap train --help` explains each."""

    model: str | None = None
    name: str | None = None
    objective: str = LIKELIHOOD.name
    lam: float | None = None
    temperature: float = 1.0
    start_from: str | None = None
    listener: str | None = None
    trials: str | None = None
    use_class: bool = True
    finetune_encoder: bool = False
    unit: str = "word"
    half: int | None = None
    max_length: int | None = None
    preset: str | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    limit: int | None = None
    mixed_precision: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for field, choices in (
            ("model", model_names()),
            ("objective", OBJECTIVES),
            ("unit", ("word", "char")),
            ("preset", PRESETS),
        ):
            if (value := getattr(self, field)) is not None:
                object.__setattr__(self, field, one_of(_flag(field), value, choices))
        for field, low, high in (
            ("half", 1, 2),
            ("max_length", 2, limits.CAPTION_CHARACTERS + 1),
            ("lam", 0, 1),
            ("temperature", 0.01, 100),
            ("learning_rate", 1e-9, 1),
            ("epochs", 1, limits.COUNT),
            ("batch_size", 1, limits.COUNT),
            ("limit", 1, limits.COUNT),
        ):
            within(_flag(field), getattr(self, field), low, high)
        if self.name is not None and plain_name(self.name) in RESERVED_NAMES:
            raise UserError(f"--name {self.name} already means something to --listener.")


def _flag(field: str) -> str:
    return "--lambda" if field == "lam" else f"--{field.replace('_', '-')}"
