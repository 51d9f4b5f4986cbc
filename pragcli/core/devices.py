"""Chooses the device that computes, copies tensors to it, and fits batches into its memory."""

import os
import re
from collections.abc import Callable
from functools import cache
from typing import TypeVar

import torch

from pragcli.core.errors import UserError, one_of
from pragcli.core.progress import log

T = TypeVar("T")


@cache
def resolve_device(name: str) -> torch.device:
    """Return the device that `--device` names, or raise `UserError` if it isn't here."""
    name = name.strip().lower()
    gpu = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else None
    if name == "auto":
        name = gpu or "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise UserError(f"--device must be cpu, cuda, cuda:N, mps or auto, not '{name}'.")
    if name == "cuda" and "LOCAL_RANK" in os.environ:  # torchrun: a GPU for each worker
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    device = torch.device(name)
    if device.type == "cpu":
        if gpu:
            log.info("Running on the CPU while a GPU is idle; --device %s would use it.", gpu)
    elif device.type != gpu:
        raise UserError(f"--device {name}: PyTorch finds no such GPU here. Use --device cpu.")
    elif device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UserError(f"--device {name}: the last GPU is cuda:{torch.cuda.device_count() - 1}.")
    return device


@cache
def resolve_dtype(name: str, device: torch.device) -> torch.dtype:
    """Return the type that `--dtype` names."""
    name = one_of("--dtype", name, ("auto", "float32", "bfloat16", "float16"))
    return torch.float32 if name == "auto" else getattr(torch, name)


def precision(device: torch.device, mixed: bool) -> torch.autocast:
    """Return a context that computes in bfloat16 if `mixed`, which needs no loss scaling."""
    return torch.autocast(device.type, torch.bfloat16, enabled=mixed)


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy through pinned memory, so that the host prepares the next batch while a GPU works."""
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def retry_on_oom(work: Callable[[int], T], chosen: int | None, usual: int) -> T:
    """Call `work` with the batch size `chosen`, or else halve `usual` until it fits the GPU."""
    while chosen is None and usual > 1:
        try:
            return work(usual)
        except torch.OutOfMemoryError:
            usual //= 2
            log.info("The GPU's memory is full; trying batches of %d.", usual)
    return work(chosen or 1)
