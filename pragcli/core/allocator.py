"""A setting of the C library that spares PyTorch most of its page faults."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names for them
_KEPT_BYTES = 2**30


def reuse_freed_memory() -> None:
    """glibc hands large freed blocks back to the system, and each step then faults them in anew."""
    if platform.libc_ver()[0] == "glibc":
        for setting in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, _KEPT_BYTES)
