"""Keeps finished descriptions until the table has them, so that a kill loses none."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pragcli.core.workers import WorkerGroup
from pragcli.run.journal import append_to_journal, read_journal

Rows = dict[str, dict[str, Any]]  # by a hash of all that decides a description


class Unsaved:
    """Has a journal for each process that shares the work."""

    def __init__(self, folder: Path, workers: WorkerGroup) -> None:
        self._folder = folder
        share = f"-{workers.rank}-of-{workers.size}" * (workers.size > 1)
        self._own = folder / f"unsaved{share}.jsonl"

    def read(self) -> Rows:
        files = sorted(self._folder.glob("unsaved*.jsonl"))
        return {
            key: row for file in files for rows in read_journal(file) for key, row in rows.items()
        }

    def add(self, rows: Mapping[str, dict[str, Any]]) -> None:
        append_to_journal(self._own, dict(rows))

    def clear(self) -> None:
        for file in self._folder.glob("unsaved*.jsonl"):
            file.unlink(missing_ok=True)
