"""Says in which floating-point type pretrained models compute."""

from collections.abc import Iterable

from pragcli.core.devices import dtype_name
from pragcli.models.loading import ModelHandle, Models
from pragcli.models.speakers.served.address import is_url


def computing_dtype(models: Models, handles: Iterable[ModelHandle]) -> str:
    """Return the type of the pretrained models that run here, or float32 if there are none."""
    local = (each.name for each in handles if not (each.plugin or is_url(each.name)))
    return dtype_name(models.dtype) if any(map(models.is_pretrained, local)) else "float32"
