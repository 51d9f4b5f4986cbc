"""Coordinates the processes that share a job: torchrun's workers, or a job array's shards."""

import atexit
import os
import re
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING

from pragcli.core.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor

_LONGEST_WAIT = timedelta(hours=24)  # for a worker whose share is larger


class ShardFinished(Exception):
    """Signals that this process has done its part, and another will finish the job."""


@dataclass(frozen=True)
class WorkerGroup:
    """Says how many processes share a job, and which of them this one is."""

    rank: int = 0
    size: int = 1
    connected: bool = False  # under torchrun, workers can wait for each other; shards can't

    @classmethod
    def join(cls, shard: str | None = None) -> "WorkerGroup":
        """Return the group that `shard` I/N names, or else torchrun's, or else a group of one."""
        workers = int(os.environ.get("WORLD_SIZE", 1)) if "MASTER_ADDR" in os.environ else 1
        if shard is not None:
            match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", shard)
            if not match or not int(match[1]) < int(match[2]):
                raise UserError(f"`shard` must be I/N, with I from 0 to N-1, not '{shard}'.")
            if workers > 1:
                raise UserError("torchrun shares out the work itself; leave out `shard`.")
            return cls(int(match[1]), int(match[2]))
        if workers == 1:
            return cls()
        from torch import cuda, distributed

        if not distributed.is_initialized():
            backend = "cpu:gloo,cuda:nccl" if cuda.is_available() else "gloo"
            distributed.init_process_group(backend, timeout=_LONGEST_WAIT)
            atexit.register(distributed.destroy_process_group)
        return cls(distributed.get_rank(), workers, connected=True)

    @property
    def is_main(self) -> bool:
        """Return whether this process may merge results: any shard, or torchrun's first."""
        return not self.connected or self.rank == 0

    def owns(self, chunk: int) -> bool:
        """Return whether this process computes the chunk with that number."""
        return chunk % self.size == self.rank

    def wait(self) -> None:
        """Block until all of torchrun's workers get here. Shards don't wait."""
        if self.connected:
            from torch import distributed

            distributed.all_reduce(_barrier_tensor())  # a barrier that never needs a GPU


@cache
def _barrier_tensor() -> "Tensor":
    """Return a tensor that lives as long as the process.

    Gloo's thread needs the GIL to free a temporary one. In PyTorch 2.6, a worker that exits right
    after the barrier holds the GIL while it waits for that thread, and so never ends.
    """
    import torch

    return torch.zeros(1)


ALONE = WorkerGroup()
