"""Reads, writes and fingerprints JSONL files of records."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from pragcli.core.files import fingerprint, write_jsonl
from pragcli.core.records import Record

R = TypeVar("R", bound=Record)


def write_records(path: Path, records: Iterable[Record]) -> None:
    write_jsonl(path, (record.model_dump(exclude_defaults=True) for record in records))


def records_fingerprint(records: Iterable[Record]) -> str:
    """Return a hash of the records without their defaults, so a new field outdates nothing."""
    return fingerprint([record.model_dump(exclude_defaults=True) for record in records])


def read_records(path: Path, kind: type[R]) -> list[R]:
    with path.open(encoding="utf-8") as lines:
        return [kind.model_validate_json(line) for line in lines]
