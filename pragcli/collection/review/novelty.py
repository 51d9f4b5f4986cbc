"""Knows which of a table's captions have come since it was last reviewed."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pragcli.collection.table import Entry
from pragcli.core.files import fingerprint, write_text


def caption_key(name: str, entry: Entry | None) -> str:
    """Return a hash that outlasts a renaming and a person's edit, but not a new description."""
    return fingerprint([entry.pixels, entry.caption] if entry and entry.pixels else name)


class Novelty:
    """Compares with the captions of the last review that decided anything, or else the first."""

    def __init__(self, notes: Path, keys: Iterable[str]) -> None:
        self._file = notes / "last-review.txt"
        self._stored: set[str] = set()
        if self._file.exists():
            self._stored = set(self._file.read_text("latin-1").split())
        else:
            self.remember(keys)
        self._known = self._stored

    def is_new(self, key: str) -> bool:
        return key not in self._known

    def remember(self, keys: Iterable[str]) -> None:
        """Make these captions old for the next review. They stay new in this one."""
        if (present := set(keys)) != self._stored:
            self._stored = present
            with suppress(OSError):  # a folder that can't be written can still be looked through
                write_text(self._file, "\n".join(sorted(present)))
