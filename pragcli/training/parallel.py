"""Shares each batch among workers, so that a step equals that of a single process."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from pragcli.core.text import PAD
from pragcli.core.workers import WorkerGroup
from pragcli.training.examples import Example

Loss = Callable[[Sequence[Example]], Tensor]


class SharedModel:
    """Computes a batch's gradient with the other workers, which overlaps the backward pass."""

    def __init__(self, model: nn.Module, workers: WorkerGroup) -> None:
        self._model, self._workers = model, workers
        # Some weights rest, as an encoder's do in the first epochs.
        self._parallel = DistributedDataParallel(
            _LossOf(model), broadcast_buffers=False, find_unused_parameters=True
        )

    def backward(self, loss: Loss, batch: Sequence[Example]) -> Tensor:
        """Leave the whole batch's gradient in every worker's model, and return the batch's loss."""
        workers, longest = self._workers, max(len(example.tokens) for example in batch)
        shard = [
            example._replace(tokens=[*example.tokens, *[PAD] * (longest - len(example.tokens))])
            for example in batch[workers.rank :: workers.size]
        ]
        with ExitStack() as hooks:
            for dropout in self._model.modules() if shard else ():
                if isinstance(dropout, nn.Dropout) and dropout.p:
                    _drop_as_in_the_whole_batch(dropout, len(batch), workers, hooks)
            # A worker with no share must still take part, so it adds an example with no weight.
            value = self._parallel(lambda: loss(shard or batch[:1])) * (len(shard) / len(batch))
        (value * workers.size).backward()  # since the workers' gradients are averaged
        distributed.all_reduce(total := value.detach().clone())
        return total


class _LossOf(nn.Module):
    """Makes a loss a forward pass, since losses call a model's methods in ways of their own."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, loss: Callable[[], Tensor]) -> Tensor:
        return loss()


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
