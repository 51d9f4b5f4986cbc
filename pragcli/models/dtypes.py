"""Says in which floating-point type pretrained models compute."""

from collections.abc import Iterable

from pragcli.core.devices import dtype_name
from pragcli.models.loading import ModelHandle, Models
from pragcli.models.speakers.served.address import is_url
from pragcli.run.directory import Facts


def computing_dtype(models: Models, handles: Iterable[ModelHandle]) -> str:
    """Return the type of the pretrained models that run here, or float32 if there are none."""
    local = (each.name for each in handles if not (each.plugin or is_url(each.name)))
    return dtype_name(models.dtype) if any(map(models.is_pretrained, local)) else "float32"


def dtype_options(models: Models, handles: Iterable[ModelHandle]) -> Facts:
    """Return what a description's fingerprint says of the type: nothing in float32."""
    return {} if (dtype := computing_dtype(models, handles)) == "float32" else {"dtype": dtype}
