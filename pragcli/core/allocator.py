"""Tunes how a command's process manages its memory."""

import atexit
import ctypes
import gc
import mmap
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names for them
_KEPT_BYTES = 2**30
_KERNELS_KEPT = 64
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def reuse_freed_memory() -> None:
    """Make glibc keep large freed blocks, so that each step doesn't fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        for setting in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(setting, _KEPT_BYTES)


def return_freed_memory() -> None:
    """Give back the gaps between glibc's blocks, which add up over a long command."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def keep_few_kernels() -> None:
    """Shrink torch's caches of CPU kernels, if it has not computed yet.

    It keeps a kernel for each shape of input, up to 1,024. With texts of every length, those
    grow to 700 MB.
    """
    for setting in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(setting, str(_KERNELS_KEPT))


def discard(address: int, size: int) -> None:
    """Give back the pages of memory that will never be read again.

    A mapped file counts as a process's memory until all of it is let go, so without this the
    peak would hold a whole checkpoint beside its quantised copy.
    """
    first, end = -(-address // mmap.PAGESIZE), (address + size) // mmap.PAGESIZE
    if platform.system() == "Linux" and first < end:
        start, length = first * mmap.PAGESIZE, (end - first) * mmap.PAGESIZE
        ctypes.CDLL(None).madvise(
            ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_DONTNEED
        )


def collect_garbage_rarely() -> None:
    """Spare the seconds that Python takes to search torch's modules for cycles, again and again."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
