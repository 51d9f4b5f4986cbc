"""The folder that keeps work on photos outside any run, from one command to the next."""

import math
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load, save

from pragcli.core.errors import UserError
from pragcli.core.files import write_bytes
from pragcli.core.progress import log

Arrays = dict[str, np.ndarray]

_USUAL_GIGABYTES = 5
_HASH = "[0-9a-f]" * 16
# PRAGCAP_CACHE may name a folder that holds other things too, and those are never removed.
_OWN_FILES = (f"{_HASH}/{_HASH}.safetensors", f"replies/{_HASH}.json")


def user_cache(fallback: Path) -> Path:
    """Return the user's cache folder, or `fallback` if that can't be written.

    Every command shares it, so it may hold only files that are named after their inputs' content.
    """
    folder = cache_folder()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        log.warning(
            "Nothing is cached, as %s can't be written (%s). PRAGCAP_CACHE names another folder.",
            *(folder, error.strerror),
        )
        return fallback
    return folder


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a folder for one command's work. Afterwards the cache is brought within its bound."""
    _bound()  # a wrong value is refused before the work
    with tempfile.TemporaryDirectory() as scratch:
        try:
            yield Path(scratch)
        finally:
            trim_cache()


def trim_cache() -> None:
    """Remove the files that were used longest ago, until the rest fit the bound."""
    files = []
    with suppress(OSError):  # another command may be trimming too
        for pattern in _OWN_FILES:
            files += [(path.stat(), path) for path in cache_folder().glob(pattern)]
        excess = sum(stat.st_size for stat, _ in files) - _bound()
        for stat, path in sorted(files, key=lambda file: file[0].st_mtime_ns):
            if excess <= 0:
                break
            path.unlink(missing_ok=True)
            excess -= stat.st_size


def mark_used(path: Path) -> None:
    """Move a cached file to the end of the queue for removal."""
    with suppress(OSError):
        os.utime(path)


def read_arrays(path: Path) -> Arrays | None:
    """Return a cached file's arrays, or None if it is missing or damaged."""
    try:
        arrays = load(path.read_bytes())
    except (FileNotFoundError, SafetensorError):
        return None
    mark_used(path)
    return arrays


def write_arrays(path: Path, arrays: Arrays) -> Arrays:
    """Cache the arrays, and return them."""
    write_bytes(path, save({k: np.ascontiguousarray(v) for k, v in arrays.items()}), durable=False)
    return arrays


def cached_arrays(path: Path, compute: Callable[[], Arrays]) -> Arrays:
    """Return a cached file's arrays, which are computed only if it is missing."""
    return read_arrays(path) or write_arrays(path, compute())


def cache_folder() -> Path:
    """Return where the cache is, whether or not it exists and can be written."""
    return Path(os.environ.get("PRAGCAP_CACHE") or user_cache_path("pragcap")).expanduser()


def _bound() -> float:
    typed = os.environ.get("PRAGCAP_CACHE_GB") or str(_USUAL_GIGABYTES)
    with suppress(ValueError):
        if 0 <= (gigabytes := float(typed)) <= math.inf:
            return gigabytes * 1e9
    raise UserError(f"PRAGCAP_CACHE_GB must be a number of gigabytes, such as 2.5, not '{typed}'.")
