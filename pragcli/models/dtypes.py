"""Says in which floating-point type pretrained models compute, and how a run records it."""

from collections.abc import Iterable
from copy import copy

import torch

from pragcli.core.devices import dtype_name
from pragcli.models.loading import ModelHandle, Models
from pragcli.models.speakers.served.address import is_url
from pragcli.run.directory import Artifact, Facts


def in_dtype(models: Models, dtype: torch.dtype) -> Models:
    """Return a loader like `models` whose pretrained models compute in another type."""
    other = copy(models)
    other.dtype = dtype
    return other


def dtype_options(models: Models, handles: Iterable[ModelHandle] | None = None) -> Facts:
    """Return what a recipe says of the type: nothing in float32, as in runs that had no choice.

    With `handles`, it also says nothing unless one of them is a pretrained model that runs here.
    """
    matters = handles is None or any(
        not (handle.plugin or is_url(handle.name)) and models.is_pretrained(handle.name)
        for handle in handles
    )
    return {"dtype": dtype_name(models.dtype)} if matters and models.dtype != torch.float32 else {}


def recorded_dtype(artifact: Artifact) -> torch.dtype:
    """Return the type in which an artifact was computed."""
    return getattr(torch, artifact.options.get("dtype", "float32"))
