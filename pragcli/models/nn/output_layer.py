"""The output layer and its loss in one, since [tokens, vocabulary] is the largest tensor."""

from typing import Any

import torch
from torch import Tensor, nn

from pragcli.core.devices import precision


def target_log_probs(layer: nn.Linear, inputs: Tensor, targets: Tensor) -> Tensor:
    """Return log softmax(layer(inputs)) at each row's target."""
    with torch.no_grad():
        logits = layer(inputs)
    with precision(inputs.device, mixed=False):
        return _LogProbs.apply(logits, targets[:, None], inputs, layer.weight, layer.bias)


class _LogProbs(torch.autograd.Function):
    """Turns the logits into their own gradient in place, where autograd would write three more."""

    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, targets: Tensor, inputs: Tensor, weight: Tensor, _bias: Tensor
    ) -> Tensor:
        shifted = logits.to(weight.dtype).sub_(logits.amax(dim=1, keepdim=True))
        chosen = shifted.gather(1, targets)
        total = shifted.exp_().sum(dim=1, keepdim=True)
        # This is total x (probabilities - one-hot targets); the small factors take the total.
        errors = shifted.scatter_add_(1, targets, -total).to(logits.dtype)
        ctx.save_for_backward(errors, total, inputs, weight)
        return (chosen - total.log())[:, 0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        errors, total, inputs, weight = ctx.saved_tensors
        scale = -gradient[:, None] / total
        to_layer = errors.T @ torch.cat([scale * inputs, scale], dim=1).to(errors.dtype)
        to_inputs = scale * (errors @ weight.to(errors.dtype))
        return None, None, to_inputs, to_layer[:, :-1], to_layer[:, -1]
