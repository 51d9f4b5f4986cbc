"""Captions that say what sets a photo apart from its look-alikes.

The names in `__all__` are the public API; docs/python.md describes them. Each is imported when it
is first used, so that the command line starts without torch.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "describe": "commands.describe",
    "Description": "experiment.description",
    "export_captions": "commands.export",
    "audit": "commands.audit",
    "Finding": "collection.auditing",
    "pick": "commands.pick",
    "prep_cub": "commands.prep",
    "prep_coco": "commands.prep",
    "prep_images": "commands.prep",
    "prep_regions": "commands.prep",
    "prep_colors": "commands.prep_games",
    "prep_tuna": "commands.prep_games",
    "prep_text": "commands.prep_games",
    "EncoderOptions": "experiment.photo_features",
    "build_justify": "commands.build_justify",
    "mine_pairs": "commands.mine_pairs",
    "build_issues": "commands.build_issues",
    "train": "commands.train",
    "sweep_lambda": "commands.sweep",
    "decode": "commands.decode",
    "ModelOptions": "models.options",
    "score": "commands.score",
    "compare": "commands.compare",
    "write_report": "commands.report",
    "status": "commands.status",
    "exact_rsa": "commands.rsa",
    "generate": "commands.generate",
    "Caption": "decoding.decoder",
    "method": "decoding.method",
    "Method": "decoding.method",
    "Parameter": "decoding.parameters",
    "Samples": "decoding.samples",
    "evidence": "decoding.methods",
    "speaker": "models.speakers.function",
    "Speaker": "decoding.protocol",
    "State": "decoding.protocol",
    "Listener": "models.listeners.protocol",
    "Content": "data.contents",
    "check_method": "experiment.checks",
    "check_speaker": "experiment.checks",
    "check_listener": "experiment.checks",
    "naming_columns": "data.columns",
    "UserError": "core.errors",
}
_ALIASES = {"Casting": "ModelOptions", "Encoding": "EncoderOptions"}
__all__ = [*_MODULES, *_ALIASES]


def __getattr__(name: str) -> Any:
    name = _ALIASES.get(name, name)
    if name not in _MODULES:
        raise AttributeError(f"module 'pragcli' has no attribute '{name}'")
    return getattr(import_module(f"pragcli.{_MODULES[name]}"), name)
