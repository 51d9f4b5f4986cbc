"""Caches features as numbered HDF5 chunks of half-precision rows."""

import io
import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import h5py
import numpy as np

from pragcli.core.errors import UserError, first_line
from pragcli.core.files import write_bytes

CHUNK_PHOTOS = 256
SUFFIX = ".h5"
_FITS_EASILY = 2**29  # bytes
_OPEN_FILES = 128


def half_precision(array: np.ndarray) -> np.ndarray:
    """Return features as they are stored."""
    largest = np.finfo(np.float16).max
    return array.clip(-largest, largest).astype(np.float16)


def write_chunk(path: Path, ids: Sequence[str], arrays: dict[str, np.ndarray]) -> None:
    """Write the named arrays, which have a row for each id, as one HDF5 file."""
    # Built in memory, because HDF5 can't close a file cleanly on a full disk.
    with h5py.File(content := io.BytesIO(), "w") as file:
        file.create_dataset("ids", data=list(ids), dtype=h5py.string_dtype())
        for kind, array in arrays.items():
            file.create_dataset(kind, data=half_precision(array))
    write_bytes(path, content.getbuffer())


class FeatureCache:
    """Reads rows by item id, in any order, and from any process."""

    def __init__(self, folder: Path, memory: int = _FITS_EASILY) -> None:
        self._memory = memory
        self._open = lru_cache(_OPEN_FILES)(self._open_in_process)
        self._loaded: dict[tuple[Path, str], np.ndarray] = {}
        self._rows: dict[str, tuple[Path, int]] = {}
        self.shapes: dict[str, tuple[int, ...]] = {}
        for path in sorted(folder.glob(f"[0-9]*{SUFFIX}")):
            with _opened(path) as file:
                self._rows |= {id_: (path, row) for row, id_ in enumerate(file["ids"].asstr()[:])}
                self.shapes |= {kind: file[kind].shape[1:] for kind in file if kind != "ids"}

    def __contains__(self, id_: str) -> bool:
        return id_ in self._rows

    def read(self, kind: str, ids: Sequence[str]) -> np.ndarray:
        """Return one kind of feature for the items, as [items, ...] in float16."""
        fits = 2 * len(self._rows) * np.prod(self.shapes[kind]) <= self._memory
        features = np.empty((len(ids), *self.shapes[kind]), np.float16)
        for place, id_ in enumerate(ids):
            path, row = self._rows[id_]
            rows = self._loaded.get((path, kind))
            if rows is None:
                rows = self._open(path, kind, os.getpid())
                if fits:
                    rows = self._loaded[path, kind] = rows[:]
            features[place] = rows[row]
        return features

    @staticmethod
    def _open_in_process(path: Path, kind: str, process: int) -> h5py.Dataset:
        # `process` keys the cache, because a handle inherited through a fork is not safe to use.
        return _opened(path)[kind]


def _opened(path: Path) -> h5py.File:
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        raise UserError(
            f"{path} can't be read ({first_line(error)}). If it is damaged, delete it and run "
            "the prep command again with `force`."
        ) from None
