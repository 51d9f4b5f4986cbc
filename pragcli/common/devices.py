"""Choosing the device that computes."""

import re
from functools import cache

import torch

from pragcli.common.errors import UserError
from pragcli.common.progress import log


@cache
def resolve_device(name: str) -> torch.device:
    name = name.strip().lower()
    gpu = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else None
    if name == "auto":
        name = gpu or "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", name):
        raise UserError(f"--device must be cpu, cuda, cuda:N, mps or auto, not '{name}'.")
    device = torch.device(name)
    if device.type == "cpu":
        if gpu:
            log.info("Running on the CPU while a GPU is idle; --device %s would use it.", gpu)
    elif device.type != gpu:
        raise UserError(f"--device {name}: PyTorch finds no such GPU here. Use --device cpu.")
    elif device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UserError(f"--device {name}: the last GPU is cuda:{torch.cuda.device_count() - 1}.")
    return device
