"""Tunes the C library's allocator, which spares PyTorch most of its page faults."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names for them
_KEPT_BYTES = 2**30


def reuse_freed_memory() -> None:
    """Make glibc keep large freed blocks, so that each step doesn't fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        for setting in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, _KEPT_BYTES)
