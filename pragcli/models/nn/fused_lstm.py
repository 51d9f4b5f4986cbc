"""An attending LSTM over whole sentences, for training, with its backward pass written out.

It computes what `AttendNet.step` would in a loop. Autograd would write a gradient for every weight
and for the whole grid at each step; here each is one product over all the steps.

The tokens are packed as in PyTorch's `PackedSequence`: step by step, with the longest sentences
first and no padding. Under mixed precision, only the products with weights are in 16 bits.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pragcli.core.devices import precision
from pragcli.models.nn.attention import (
    Attention,
    attention_weights,
    prepared_keys,
    sigmoid_blocks,
)
from pragcli.models.speakers.recurrent import DecoderState, EncoderOutput

_sigmoid_backward, _tanh_backward = torch.ops.aten.sigmoid_backward, torch.ops.aten.tanh_backward


def fused_lstm(
    gates: Tensor,
    batch_sizes: Sequence[int],
    state: DecoderState,
    weight: Tensor,
    attention: Attention | None,
    encoded: EncoderOutput,
) -> Tensor:
    """Return the hidden state after each token, joined to the features attended before it.

    Args:
        gates: What each token adds to the gates, [tokens, 4 x hidden].
        batch_sizes: The number of sentences that are still going at each step.
        state: The initial hidden and cell states, [sentences, 1, hidden].
        weight: The weight that maps the hidden state and the attended features to the gates.
        attention: The attention layer, if there is a photo.
        encoded: Each sentence's `grid` and `keys`.
    """
    product_type, device = gates.dtype, gates.device  # autocast has already chosen the type
    hidden, cell = (part[:, 0].to(weight.dtype) for part in state)
    attending: list[Tensor] = []
    if attention is not None:
        query_and_gate = torch.cat([attention.query.weight, attention.gate.weight])
        attending = [encoded["grid"], encoded["keys"], query_and_gate.to(product_type)]
        attending += [attention.gate.bias, attention.relevance.weight[0]]
    with precision(device, mixed=False):
        return _Lstm.apply(batch_sizes, gates, hidden, cell, weight.to(product_type), *attending)


class _Lstm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        batch_sizes: Sequence[int],
        token_gates: Tensor,
        hidden: Tensor,
        cell: Tensor,
        weight: Tensor,
        *attending: Tensor,
    ) -> Tensor:
        ctx.attention = _AttentionSteps(*attending) if attending else None
        ctx.steps, ctx.batch_sizes, size = [], batch_sizes, hidden.shape[1]
        inputs, outputs = (hidden.new_empty(len(token_gates), weight.shape[1]) for _ in range(2))
        for gates, read, written in zip(
            *(each.split(list(batch_sizes)) for each in (token_gates, inputs, outputs)), strict=True
        ):
            hidden, previous_cell = hidden[: len(gates)], cell[: len(gates)]
            read[:, :size] = hidden
            if ctx.attention:
                read[:, size:] = written[:, size:] = ctx.attention.forward(hidden)
            gates = gates.addmm(read.to(weight.dtype), weight.T).to(read.dtype)
            input_gate, forget_gate, candidate, output_gate = gates.chunk(4, dim=1)
            cell = (forget_gate.sigmoid_() * previous_cell).addcmul_(
                input_gate.sigmoid_(), candidate.tanh_()
            )
            written[:, :size] = hidden = output_gate.sigmoid_() * (squashed := cell.tanh())
            ctx.steps.append(
                (input_gate, forget_gate, candidate, output_gate, previous_cell, squashed)
            )
        ctx.save_for_backward(inputs, weight)
        return outputs

    @staticmethod
    def backward(ctx: Any, output_grads: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), sizes = ctx.saved_tensors, list(ctx.batch_sizes)
        size, gate_grads = len(weight) // 4, weight.new_empty(len(inputs), len(weight))
        hidden_grad, cell_grad = inputs.new_zeros(2, sizes[0], size)
        for written, gate_grad in zip(
            output_grads.split(sizes)[::-1], gate_grads.split(sizes)[::-1], strict=True
        ):
            input_gate, forget_gate, candidate, output_gate, cell, squashed = ctx.steps.pop()
            to_hidden, to_cell = hidden_grad[: len(written)], cell_grad[: len(written)]
            to_hidden += written[:, :size]
            to_cell += _tanh_backward(to_hidden * output_gate, squashed)
            parts = [
                _sigmoid_backward(to_cell * candidate, input_gate),
                _sigmoid_backward(to_cell * cell, forget_gate),
                _tanh_backward(to_cell * input_gate, candidate),
                _sigmoid_backward(to_hidden * squashed, output_gate),
            ]
            to_read = torch.cat(parts, dim=1, out=gate_grad) @ weight
            to_cell *= forget_gate
            to_hidden.copy_(to_read[:, :size])
            if ctx.attention:
                to_hidden += ctx.attention.backward(written[:, size:] + to_read[:, size:])
        inputs = inputs.to(weight.dtype)
        attending = ctx.attention.gradients(inputs[:, :size]) if ctx.attention else ()
        return None, gate_grads, hidden_grad, cell_grad, gate_grads.T @ inputs, *attending


class _AttentionSteps:
    """Attention at each step of one pass forward, and then backward in reverse order."""

    def __init__(
        self, grid: Tensor, keys: Tensor, projection: Tensor, gate_bias: Tensor, weight: Tensor
    ) -> None:
        self._grid, self._keys, self._projection = grid, prepared_keys(keys), projection
        self._gate_bias, self._weight = gate_bias, weight
        self._key_grad, self._weight_grad = torch.zeros_like(keys), torch.zeros_like(weight)
        self._steps: list[tuple[Tensor, ...]] = []
        self._step_grads: list[tuple[Tensor, ...]] = []

    def forward(self, hidden: Tensor) -> Tensor:
        """Return the gated features that each hidden state attends to."""
        projected = (hidden.to(self._projection.dtype) @ self._projection.T).to(hidden.dtype)
        queries = projected[:, None, :-1]
        gate = (projected[:, None, -1:] + self._gate_bias).sigmoid_()
        weights = attention_weights(self._keys, queries, self._weight)
        self._steps.append((queries, gate, weights))
        return ((gate * weights) @ self._grid[: len(hidden)])[:, 0]

    def backward(self, attended_grad: Tensor) -> Tensor:
        """Return the gradient of the hidden states of the last step that is not yet undone."""
        queries, gate, weights = self._steps.pop()
        to_gated = attended_grad[:, None] @ self._grid[: len(queries)].mT
        to_gate = (to_gated * weights).sum(dim=-1, keepdim=True)
        to_scores = 2 * gate * weights * (to_gated - to_gate)  # through the softmax
        to_queries, to_keys = queries.new_empty(queries.shape), self._key_grad[: len(queries)]
        # Computing a block again is faster than fetching it from memory.
        for contexts, block in sigmoid_blocks(self._keys, queries):
            block, part = block[:, 0], to_scores[contexts]
            self._weight_grad.addmv_(block.flatten(0, 1).T, part.flatten())
            slope = block.addcmul_(block, block, value=-1)
            torch.bmm(part, slope, out=to_queries[contexts])
            to_keys[contexts].addcmul_(slope, part.mT)
        parts = [2 * self._weight * to_queries, _sigmoid_backward(to_gate, gate)]
        to_projected = torch.cat(parts, dim=-1)[:, 0].to(self._projection.dtype)
        self._step_grads.append((to_projected, (gate * weights)[:, 0], attended_grad))
        return to_projected @ self._projection

    def gradients(self, hidden: Tensor) -> tuple[Tensor | None, ...]:
        """Return the gradient of each argument of `__init__`, given all the hidden states read."""
        to_projected, gated, to_attended = map(list, zip(*self._step_grads[::-1], strict=True))
        projected_grad, grid_grad = torch.cat(to_projected), None
        if self._grid.requires_grad:
            grid_grad = pad_sequence(gated).mT @ pad_sequence(to_attended)
        return (
            grid_grad,
            self._key_grad.mul_(2 * self._weight),
            projected_grad.T @ hidden,
            projected_grad[:, -1:].sum(dim=0, dtype=self._gate_bias.dtype),
            self._weight_grad,
        )
