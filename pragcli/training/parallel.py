"""Share each batch among workers, so that a step equals that of a single process."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import torch
from torch import Tensor, distributed, nn

from pragcli.core.text import PAD
from pragcli.core.workers import WorkerGroup
from pragcli.training.examples import Example

Loss = Callable[[Sequence[Example]], Tensor]


def shared_backward(
    model: nn.Module, loss: Loss, batch: Sequence[Example], workers: WorkerGroup
) -> Tensor:
    """Leave the whole batch's gradient in every worker's model, and return the batch's loss."""
    longest = max(len(example.tokens) for example in batch)
    shard = [
        example._replace(tokens=[*example.tokens, *[PAD] * (longest - len(example.tokens))])
        for example in batch[workers.rank :: workers.size]
    ]
    parameters = list(model.parameters())
    value = parameters[0].new_zeros(())
    if shard:
        with ExitStack() as hooks:
            for dropout in (m for m in model.modules() if isinstance(m, nn.Dropout) and m.p):
                _drop_as_in_the_whole_batch(dropout, len(batch), workers, hooks)
            value = loss(shard) * (len(shard) / len(batch))
        value.backward()

    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
    used = value.new_tensor([p.grad is not None for p in parameters])
    joined = torch.cat([value.detach()[None], used, *(g.flatten() for g in gradients)])
    distributed.all_reduce(joined)
    value, used, *sums = joined.split([1, len(used), *(p.numel() for p in parameters)])
    for parameter, gradient, summed, is_used in zip(
        parameters, gradients, sums, used.tolist(), strict=True
    ):
        parameter.grad = gradient.copy_(summed.view(parameter.shape)) if is_used else None
    return value[0]


def _drop_as_in_the_whole_batch(
    dropout: nn.Module, size: int, workers: WorkerGroup, hooks: ExitStack
) -> None:
    """Make dropout use this worker's rows of the whole batch's mask, as masks depend on shape."""
    own_rows = slice(workers.rank, None, workers.size)

    def widen(_: nn.Module, arguments: tuple[Tensor, ...]) -> Tensor:
        [rows] = arguments
        whole = torch.empty_permuted(
            (size, *rows.shape[1:]), rows.dim_order(), dtype=rows.dtype, device=rows.device
        ).zero_()
        whole[own_rows] = rows
        return whole

    hooks.enter_context(dropout.register_forward_pre_hook(widen))
    hooks.enter_context(dropout.register_forward_hook(lambda _, __, whole: whole[own_rows]))
