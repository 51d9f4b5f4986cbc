"""Recognises a model by its weights, whatever it is called and wherever it lies."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from safetensors import SafetensorError, safe_open

from pragcli.core.files import file_fingerprint, fingerprint, read_json
from pragcli.models.hub import HubModel

_SAMPLED = 256  # numbers of each matrix
_FLOATS = ("F32", "F16", "BF16")
_FILES = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")


def weights_mark(files: Iterable[Path]) -> str | None:
    """Return a hash of a checkpoint that outlasts another type, sharding or naming of its tensors.

    It reads the signs of the first numbers of each matrix.
    """
    found = set()
    try:
        for file in files:
            if file.suffix != ".safetensors":
                found.add(file_fingerprint(file))
                continue
            with safe_open(file, "pt") as tensors:
                for part in map(tensors.get_slice, tensors.keys()):
                    if len(shape := part.get_shape()) > 1 and part.get_dtype() in _FLOATS:
                        signs = part[:_SAMPLED].flatten()[:_SAMPLED].signbit().numpy().tobytes()
                        found.add(hashlib.sha256(repr(shape).encode() + signs).hexdigest())
    except (OSError, SafetensorError):
        return None
    return f"weights {fingerprint(sorted(found))}" if found else None


def hub_weights(name: str, download: bool) -> list[Path]:
    """Return the files of weights of a model's folder or Hugging Face id, if they can be had."""

    def locate(file: str) -> Path | None:
        if download or Path(name).is_dir():
            return HubModel(name).file(file)
        from huggingface_hub import try_to_load_from_cache
        from huggingface_hub.errors import HFValidationError

        try:
            found = try_to_load_from_cache(name, file)
        except HFValidationError:  # it was a folder that is gone
            return None
        return Path(found) if isinstance(found, str) else None

    if (first := next(filter(None, map(locate, _FILES)), None)) is None:
        return []
    if first.suffix != ".json":
        return [first]
    return list(filter(None, map(locate, sorted(set(read_json(first)["weight_map"].values())))))
