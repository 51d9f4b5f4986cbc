"""Turns a model's output into unit vectors and scores, in float32 whatever the model's type."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from pragcli.core.devices import precision
from pragcli.core.errors import UserError


def unit_vectors(vectors: Tensor, listener: str) -> Tensor:
    """Return the rows at unit length, or raise `UserError` if they hold NaN or infinity."""
    if not vectors.isfinite().all():
        raise UserError(
            f"The listener {listener} returns NaN or infinity. Its weights are damaged, or it "
            "overflows in float16, which `dtype` bfloat16 or float32 would mend."
        )
    return functional.normalize(vectors.float(), dim=-1)


def similarities(candidates: Sequence[Tensor], sentence: Tensor, scale: float) -> list[float]:
    """Return each candidate's cosine with the sentence, times `scale`."""
    with precision(sentence.device, mixed=False):
        return (scale * torch.stack(list(candidates)) @ sentence).tolist()
