"""Captions that say what sets a photo apart from its look-alikes.

The names in `__all__` are the public API; docs/python.md describes them. Each is imported when it
is first used, so that the command line starts without torch.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "describe": "steps.describe",
    "Description": "steps.describe",
    "pick": "steps.pick",
    "prep_cub": "steps.prep",
    "prep_coco": "steps.prep",
    "prep_images": "steps.prep",
    "prep_regions": "steps.prep",
    "prep_colors": "steps.prep_games",
    "prep_tuna": "steps.prep_games",
    "prep_text": "steps.prep_games",
    "Encoding": "steps.prep",
    "build_justify": "steps.build_justify",
    "mine_pairs": "steps.mine_pairs",
    "build_issues": "steps.build_issues",
    "train": "steps.train",
    "sweep_lambda": "steps.sweep",
    "decode": "steps.decode",
    "Casting": "steps.captioning",
    "score": "steps.score",
    "write_report": "steps.report",
    "status": "steps.status",
    "exact_rsa": "steps.rsa",
    "UserError": "common.errors",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'pragcli' has no attribute '{name}'")
    return getattr(import_module(f"pragcli.{_MODULES[name]}"), name)
