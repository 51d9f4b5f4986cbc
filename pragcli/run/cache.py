"""The cache of what is slow to compute or to ask for, such as encodings and a server's replies."""

import shutil
import sqlite3
import tempfile
import weakref
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import diskcache
import numpy as np
import safetensors.numpy
from diskcache.core import DBNAME, DEFAULT_SETTINGS, METADATA, MODE_RAW
from safetensors import SafetensorError

from pragcli.core.files import fingerprint
from pragcli.core.progress import log

T = TypeVar("T")
Arrays = dict[str, np.ndarray]

_SUBFOLDER = "computed"  # the folder that a user names may hold other things
_FAILURES = (OSError, sqlite3.Error, diskcache.Timeout)
_SETTINGS = DEFAULT_SETTINGS | {
    # A write-ahead log and mapped memory both fail on network file systems.
    "sqlite_journal_mode": "truncate",
    "sqlite_mmap_size": 0,
    # Every use would wait for the disk. What a power cut damages is noticed, and computed again.
    "sqlite_synchronous": 0,
}


class Cache:
    """Keeps values under keys of JSON, for any number of threads and processes.

    Any value may be gone when it is next asked for. With no `folder`, or one that can't be used,
    the values last as long as this object. Past `most_bytes`, the least recently used go.
    """

    def __init__(self, folder: Path | None = None, most_bytes: float | None = None) -> None:
        self._folder, self._most_bytes = folder, most_bytes

    @property
    def folder(self) -> Path:
        """A folder that can be written, for files that belong with the values."""
        return Path(self._store.directory)

    def get(self, key: Any, load: Callable[[bytes], T]) -> T | None:
        """Return what `load` makes of the key's bytes, or None if they are missing or damaged."""
        if content := self._attempt(lambda store: store.get(fingerprint(key))):
            with suppress(ValueError, SafetensorError):
                return load(content)
        return None

    def put(self, key: Any, content: bytes, group: str | None = None) -> None:
        self._attempt(lambda store: store.set(fingerprint(key), content, tag=group))
        if self._most_bytes is not None:  # `set` removes only a few values, which may be small
            self._attempt(_Store.cull)

    def remove(self, key: Any) -> None:
        self._attempt(lambda store: store.delete(fingerprint(key)))

    def remove_group(self, group: str) -> None:
        """Remove all the values that were put in a group or, if the process is killed, none."""

        def evict(store: _Store) -> None:
            with store.transact(retry=False):
                store.evict(group)

        self._attempt(evict)

    def value(
        self,
        key: Any,
        compute: Callable[[], T],
        dump: Callable[[T], bytes],
        load: Callable[[bytes], T],
    ) -> T:
        """Return the key's value, which is computed only if it is not kept."""
        if (value := self.get(key, load)) is None:
            self.put(key, dump(value := compute()))
        return value

    def arrays(self, key: Any, compute: Callable[[], Arrays]) -> Arrays:
        return self.value(key, compute, dump_arrays, safetensors.numpy.load)

    @cached_property
    def _store(self) -> "_Store":
        if self._folder is not None:
            try:
                return self._opened(self._folder / _SUBFOLDER)
            except _FAILURES as error:
                self._leave_folder(error)
        folder = Path(tempfile.mkdtemp(prefix="pragcap-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return self._opened(folder)

    def _opened(self, folder: Path) -> "_Store":
        folder.mkdir(parents=True, exist_ok=True)
        policy = "none" if self._most_bytes is None else "least-recently-used"
        limit = {"eviction_policy": policy, "size_limit": self._most_bytes}
        store = _Store(folder.absolute(), disk=_CheckedBytes, **_SETTINGS | limit)
        weakref.finalize(self, store.close)
        return store

    def _attempt(self, action: Callable[["_Store"], T]) -> T | None:
        try:
            return action(self._store)
        except _FAILURES as error:
            self._leave_folder(error)
            self.__dict__.pop("_store", None)
            return None

    def _leave_folder(self, error: Exception) -> None:
        folder, self._folder = self._folder, None
        if folder is None:
            return
        log.warning("Nothing is cached, as %s can't be used (%s).", folder, str(error) or "busy")
        if type(error) is sqlite3.DatabaseError:  # it is damaged, so the next command starts anew
            with suppress(OSError):
                (folder / _SUBFOLDER / DBNAME).unlink()


def dump_arrays(arrays: Arrays) -> bytes:
    return safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()})


# A run directory may be someone else's. diskcache would unpickle the values in its database, read
# and remove the files that it names, and take its settings as attributes. These two classes don't.


class _CheckedBytes(diskcache.Disk):
    def __init__(self, directory: str, **_: Any) -> None:
        super().__init__(directory)

    def store(self, value: bytes, read: bool, key: Any = None) -> tuple[int, int, None, bytes]:
        return 0, MODE_RAW, None, value + _checksum(value)

    def fetch(self, mode: int, filename: Any, value: Any, read: bool) -> bytes | None:
        is_whole = isinstance(value, bytes) and value[-4:] == _checksum(content := value[:-4])
        return content if is_whole else None

    def remove(self, file_path: Any) -> None:
        """Leave the file alone, since no value is kept in one."""


class _Store(diskcache.Cache):
    def reset(self, key: str, *value: Any, **options: Any) -> Any:
        return super().reset(key, *value, **options) if key in _SETTINGS | METADATA else None


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
