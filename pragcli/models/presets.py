"""The presets, and the settings that several models share. Importing this needs no torch.

`paper` has the published sizes and settings, and `small` runs on a laptop's CPU. Each model's own
sizes and schedules are in its spec.
"""

from typing import Any

PRESETS = ("small", "paper")

DEFAULT_SPEAKER = "HuggingFaceTB/SmolVLM-256M-Instruct"
# The speaker and prompt of `describe`, chosen on PhotoBook's val groups. Asked for
# objects, the model still writes a caption, but one with fewer guesses at actions and positions.
DESCRIBING_SPEAKER = "HuggingFaceTB/SmolVLM-500M-Instruct"
DESCRIBING_PROMPT = "List the three main objects in this photo. | A photo of"

RISK_ANSWERER = "Salesforce/blip-vqa-base"  # it is asked about each detail of a caption
AUDITING_LISTENER = "google/siglip2-base-patch16-224"  # it has no part in `describe`

ENCODERS = {"small": "resnet18.a1_in1k", "paper": "vgg16.tv_in1k"}

LISTENER_SETS = {"small": 2, "paper": 8}  # how many sets of alternatives the listener l2 samples

# Appendix 4 gives neither the number of epochs nor the size of the decay; those two are ours.
PAPER_SCHEDULE: dict[str, Any] = {
    "optimizer": "rmsprop",
    "learning_rate": 1e-3,
    "batch_size": 32,
    "epochs": 20,
    "decay": 0.5,
    "decay_every": 5,
}
SMALL_SCHEDULE: dict[str, Any] = {
    "optimizer": "adam",
    "learning_rate": 4e-3,
    "batch_size": 96,
    "epochs": 5,
    "decay": 0.02,
    "decay_every": None,
}
COLOR_SCHEDULE = SMALL_SCHEDULE | {"batch_size": 64, "epochs": 12}

# These override a model's schedule under `start_from`, and its sizes under `unit` char.
FINE_TUNING = {"epochs": 1, "learning_rate": 1e-3, "decay": 0.1, "decay_every": None}
CHAR_SIZES = {"embedding": 96, "dropout": 0.1, "reminded": True}


def in_every_preset(settings: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the same settings under each preset, for a model that is small in any case."""
    return dict.fromkeys(PRESETS, settings)
