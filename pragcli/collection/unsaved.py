"""Keeps finished descriptions until the table has them, so that a kill loses none."""

from collections.abc import Mapping
from pathlib import Path

from pragcli.collection.description import Description
from pragcli.core.workers import WorkerGroup
from pragcli.run.journal import append_to_journal, read_journal


class Unsaved:
    """Has a journal for each process that shares the work, and reads them all as one."""

    def __init__(self, folder: Path, workers: WorkerGroup) -> None:
        self._folder = folder
        self._own = folder / f"unsaved-{workers.rank}-of-{workers.size}.jsonl"

    def read(self) -> dict[str, Description]:
        files = sorted(self._folder.glob("unsaved*.jsonl"))
        batches = (batch for file in files for batch in read_journal(file))
        return {key: Description.of_row(row) for batch in batches for key, row in batch.items()}

    def add(self, descriptions: Mapping[str, Description]) -> None:
        append_to_journal(self._own, {key: one.row() for key, one in descriptions.items()})

    def clear(self) -> None:
        for file in self._folder.glob("unsaved*.jsonl"):
            file.unlink(missing_ok=True)
