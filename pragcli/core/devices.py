"""Chooses the device that computes, copies tensors to it, and fits batches into its memory."""

import os
import re
from collections.abc import Callable
from functools import cache
from typing import TypeVar

import torch

from pragcli.core.errors import UserError, is_out_of_memory
from pragcli.core.progress import log

T = TypeVar("T")


@cache
def resolve_device(name: str) -> torch.device:
    """Return the device that `device` names, or raise `UserError` if it isn't here."""
    name = name.strip().lower()
    gpu = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else None
    if name == "auto":
        name = gpu or "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise UserError(f"`device` must be cpu, cuda, cuda:N, mps or auto, not '{name}'.")
    if name == "cuda" and "LOCAL_RANK" in os.environ:  # torchrun: a GPU for each worker
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    device = torch.device(name)
    if device.type == "cpu":
        if gpu:
            log.info("Running on the CPU while a GPU is idle; `device` %s would use it.", gpu)
    elif device.type != gpu:
        raise UserError(f"`device` {name}: PyTorch finds no such GPU here. Use `device` cpu.")
    elif device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UserError(f"`device` {name}: the last GPU is cuda:{torch.cuda.device_count() - 1}.")
    elif device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)  # or every worker would also take memory on the first GPU
    return device


def resolve_dtype(name: str, device: torch.device) -> torch.dtype:
    """Return the type that `dtype` names. `auto` is bfloat16 where that is native."""
    if (dtype := chosen_dtype(name)) is None:
        # Never float16: it ends at 65,504, and models such as Gemma 3 overflow in it.
        return torch.bfloat16 if torch.bfloat16 in native_dtypes(device) else torch.float32
    if dtype in (torch.bfloat16, torch.float16) and dtype not in native_dtypes(device):
        _warn_of_emulation(dtype, device)
    return dtype


def chosen_dtype(name: str) -> torch.dtype | None:
    """Return the type that `dtype` names, or None for `auto`."""
    return None if name == "auto" else getattr(torch, name)


def dtype_name(dtype: torch.dtype) -> str:
    """Return a type's name as `dtype` takes it."""
    return str(dtype).removeprefix("torch.")


def native_dtypes(device: torch.device) -> set[torch.dtype]:
    """Return the 16-bit types in which the device multiplies without emulating them."""
    if device.type == "cuda":
        capability = torch.cuda.get_device_capability(device)
        bfloat16, float16 = capability >= (8, 0), capability >= (7, 0) or capability == (6, 0)
    elif device.type == "mps":  # Apple's GPUs gained bfloat16 with the M2, as its CPUs did
        bfloat16, float16 = _cpu_has("bf16") and torch.backends.mps.is_macos_or_newer(14, 0), True
    else:
        # torch reaches the bfloat16 instructions through oneDNN, which its macOS build lacks.
        bfloat16 = _cpu_has("avx512_bf16", "bf16") and torch.backends.mkldnn.is_available()
        float16 = _cpu_has("avx512_fp16", "amx_fp16", "fp16_arith")
    return {dtype for dtype, has in ((torch.bfloat16, bfloat16), (torch.float16, float16)) if has}


def _cpu_has(*flags: str) -> bool:
    if hasattr(torch.cpu, "get_capabilities"):
        return any(torch.cpu.get_capabilities().get(flag) for flag in flags)
    # Older versions of torch have a function for each flag, and only for some.
    return any(getattr(torch.cpu, f"_is_{flag}_supported", bool)() for flag in flags)


@cache
def _warn_of_emulation(dtype: torch.dtype, device: torch.device) -> None:
    log.warning(
        f"The device {device} only emulates {dtype_name(dtype)}, which saves memory but can be "
        "several times slower than `dtype` auto."
    )


def precision(device: torch.device, mixed: bool) -> torch.autocast:
    """Return a context that computes in bfloat16 if `mixed`, which needs no loss scaling."""
    return torch.autocast(device.type, torch.bfloat16, enabled=mixed)


def to_device(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy through pinned memory, so that the host prepares the next batch while a GPU works."""
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def reading_threads(device: torch.device) -> int:
    """Return how many threads should decode photos for a device."""
    if device.type == "cpu":
        return torch.get_num_threads()
    # torchrun gives torch one thread, which could not keep a GPU busy.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def retry_on_oom(work: Callable[[int], T], chosen: int | None, default: int) -> T:
    """Call `work` with the batch size `chosen`, or else halve `default` until it fits the GPU."""
    while chosen is None and default > 1:
        try:
            return work(default)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            default //= 2
            log.info("The GPU's memory is full; trying batches of %d.", default)
    return work(chosen or 1)
