"""`paper` has the published sizes and settings; `small` runs on a laptop's CPU."""

from typing import Any

PRESETS = ("small", "paper")

DEFAULT_SPEAKER = "HuggingFaceTB/SmolVLM-256M-Instruct"
DESCRIBE_METHOD = "bounded-is"
# Chosen on hard Flickr8k val pairs; docs/results.md has the figures.
DESCRIBE: dict[str, Any] = {"lam": 0.35, "cap": 20, "beam": 3, "cut": 0.12, "no_repeat": 3}
DESCRIBE_BY_METHOD: dict[str, dict[str, Any]] = {"issue": {"alpha": 5}}

ENCODERS = {"small": "resnet18.a1_in1k", "paper": "vgg16.tv_in1k"}

_PAPER_SIZES = {"embedding": 512, "hidden": 1800, "attention": 512, "dropout": 0.5}
_SMALL_SIZES = {"embedding": 160, "hidden": 256, "attention": 64, "dropout": 0.2, "bottleneck": 128}

SIZES: dict[tuple[str, str], dict[str, Any]] = {
    ("paper", "attend"): _PAPER_SIZES,
    ("paper", "blind"): _PAPER_SIZES,
    ("paper", "listener"): {"embedding": 512, "hidden": 512, "dropout": 0.5},
    ("paper", "show-tell"): {"embedding": 512, "hidden": 512, "dropout": 0.5},
    ("small", "show-tell"): {"embedding": 256, "hidden": 256, "dropout": 0.3, "reminded": True},
    ("small", "attend"): _SMALL_SIZES,
    ("small", "blind"): _SMALL_SIZES,
    ("small", "listener"): {"embedding": 64, "hidden": 192, "dropout": 0.2},
}

# Appendix 4 gives neither the number of epochs nor the size of the decay; those two are ours.
_PAPER_SCHEDULE = {
    "optimizer": "rmsprop",
    "learning_rate": 1e-3,
    "batch_size": 32,
    "epochs": 20,
    "decay": 0.5,
    "decay_every": 5,
}
_SMALL_SCHEDULE = {
    "optimizer": "adam",
    "learning_rate": 4e-3,
    "batch_size": 96,
    "epochs": 5,
    "decay": 0.02,
    "decay_every": None,
}

SCHEDULES: dict[tuple[str, str], dict[str, Any]] = {
    ("paper", "attend"): _PAPER_SCHEDULE,
    ("paper", "blind"): _PAPER_SCHEDULE,
    ("paper", "listener"): _PAPER_SCHEDULE,
    ("paper", "show-tell"): _PAPER_SCHEDULE | {"optimizer": "adam", "learning_rate": 4e-4},
    ("small", "show-tell"): _SMALL_SCHEDULE | {"epochs": 6},
    ("small", "attend"): _SMALL_SCHEDULE,
    ("small", "blind"): _SMALL_SCHEDULE | {"epochs": 3},
    ("small", "listener"): _SMALL_SCHEDULE | {"epochs": 3},
}
_FINE_TUNING = {"epochs": 1, "learning_rate": 1e-3, "decay": 0.1, "decay_every": None}

# Colours and TUNA are small enough to have one setting for both presets.
_COLOR_SIZES: dict[str, dict[str, Any]] = {
    "color": {"embedding": 128, "hidden": 128, "dropout": 0.2, "reminded": True},
    "listener": {"embedding": 100, "hidden": 100, "dropout": 0.3},
}
_COLOR_SCHEDULE = _SMALL_SCHEDULE | {"batch_size": 64, "epochs": 12}
_TUNA_SCHEDULE = _SMALL_SCHEDULE | {"learning_rate": 0.1, "batch_size": 16, "epochs": 10}
L2_PENALTY = 0.01
LISTENER_SETS = {"small": 2, "paper": 8}  # of alternatives, for the listener l2

# Each objective's weight of the likelihood.
OBJECTIVES = {"likelihood": 1.0, "vis-exp": 0.07, "mmi": 0.03, "mmi-margin": 0.1}


def sizes(preset: str, model: str, kind: str, unit: str) -> dict[str, Any]:
    if kind in ("colors", "entities"):
        return _COLOR_SIZES.get(model, {})
    return SIZES[preset, model] | (
        {"embedding": 96, "dropout": 0.1, "reminded": True} if unit == "char" else {}
    )


def schedule(preset: str, model: str, kind: str, fine_tunes: bool) -> dict[str, Any]:
    own = {"colors": _COLOR_SCHEDULE, "entities": _TUNA_SCHEDULE}.get(kind)
    return (own or SCHEDULES[preset, model]) | (_FINE_TUNING if fine_tunes else {})
