"""This linear layer for recurrences computes its weight's gradient once, not at every step."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


class RecurrentLinear:
    """The layer serves one pass over a batch, in which step t computes `self(x) + summands[:, t]`.

    The summands have the same gradient as the products. When it arrives, all steps are known, and
    one product gives the weight's gradient. Autograd would write a whole matrix at every step.
    """

    def __init__(self, weight: Tensor) -> None:
        self._weight = weight
        self._inputs: list[Tensor] = []

    def summands(self, tensor: Tensor) -> Tensor:
        """Return `tensor` unchanged, hooked so that its gradient also yields the weight's."""
        return _WeightGradient.apply(tensor, self._weight, self._inputs)

    def __call__(self, inputs: Tensor) -> Tensor:
        self._inputs.append(inputs.detach())
        return functional.linear(inputs, self._weight.detach())


class _WeightGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, summands: Tensor, weight: Tensor, inputs: list[Tensor]) -> Tensor:
        ctx.inputs = inputs
        return summands.view_as(summands)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        inputs = torch.cat(ctx.inputs, dim=1).to(gradient.dtype)
        return gradient, gradient.flatten(0, 1).T @ inputs.flatten(0, 1), None
