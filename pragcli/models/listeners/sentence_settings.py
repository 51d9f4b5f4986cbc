"""Reads how a sentence encoder is to be used, from the files that sentence-transformers writes."""

import re
from dataclasses import dataclass
from pathlib import Path

from pragcli.core.progress import log
from pragcli.models.hub import HubModel

_POOLINGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean",  # the same once it has unit length
    "pooling_mode_max_tokens": "max",
    "pooling_mode_lasttoken": "lasttoken",
}
# E5's prefix and temperature are only in its model card. Its instruct models take another prompt.
_E5 = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?", re.IGNORECASE)


@dataclass(frozen=True)
class SentenceSettings:
    """Says what goes into a sentence encoder, and how its output becomes one vector."""

    pooling: str = "mean"
    prefix: str = ""
    lower_case: bool = False
    dense: tuple[str, ...] = ()  # the folders of the layers that follow the pooling
    scale: float = 20  # of the cosines, as in training

    @classmethod
    def of(cls, hub: HubModel) -> "SentenceSettings":
        """Return a model's settings. One that states none gets the mean of its tokens."""
        if not (modules := hub.settings("modules.json")):
            return cls()
        pooling, dense = cls.pooling, []
        for module in modules:
            kind = module["type"].rpartition(".")[2]
            if kind == "Pooling":
                pooling = _pooling(hub, module["path"])
            elif kind == "Dense":
                dense.append(module["path"])
            elif kind not in ("Transformer", "Normalize", "Dropout"):
                log.warning("The listener leaves out the %s module of %s.", kind, hub.name)
        stated = hub.settings("config_sentence_transformers.json")
        prefix = (stated.get("prompts") or {}).get(stated.get("default_prompt_name")) or ""
        is_e5 = _E5.fullmatch(Path(hub.name).name)
        return cls(
            pooling=pooling,
            prefix=prefix or ("query: " if is_e5 else ""),
            lower_case=bool(hub.settings("sentence_bert_config.json").get("do_lower_case")),
            dense=tuple(dense),
            scale=100 if is_e5 else cls.scale,
        )


def _pooling(hub: HubModel, folder: str) -> str:
    stated = hub.settings(f"{folder}/config.json")
    flags = [key for key, on in stated.items() if key.startswith("pooling_mode_") and on]
    modes = stated.get("pooling_mode") or [_POOLINGS.get(flag, flag) for flag in flags] or "mean"
    mode = modes if isinstance(modes, str) else " and ".join(modes)
    if mode in _POOLINGS.values():
        return mode
    log.warning("%s pools by %s; the listener takes the mean instead.", hub.name, mode)
    return "mean"
