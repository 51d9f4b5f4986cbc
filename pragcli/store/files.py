"""Reads files, writes them atomically, and fingerprints them."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pragcli.core.errors import UserError

PARTIAL = ".partial-"


@contextmanager
def atomic(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a path to write, which becomes `path` only once it is whole and on disk.

    A file that can be computed again need not be `durable`, which saves the wait for the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield partial
        if durable:
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)  # the name that the user knows
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes | memoryview, durable: bool = True) -> None:
    with atomic(path, durable) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def json_lines(rows: Iterable[dict[str, Any]]) -> str:
    """Return the rows as JSONL text."""
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def write_jsonl(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    write_text(path, json_lines(rows))


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    """Read a file of our own; `tables.read_table` reads users' files."""
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def read_text(path: Path) -> str:
    """Return a UTF-8 file's text, or raise `UserError` saying why it can't be read."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise UserError(f"There is no file {path}.") from None
    except IsADirectoryError:
        raise UserError(f"{path} is a folder, where a file is needed.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None
    return text


def read_json(path: Path) -> Any:
    """Return a JSON file's value, or raise `UserError` with the line that is wrong."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None


def refuse_to_replace(path: Path, force: bool) -> None:
    """Raise `UserError` if `path` is a folder, or exists and `force` is off."""
    if path.is_dir():
        raise UserError(f"--out {path} is a folder; name a file.")
    if path.exists() and not force:
        raise UserError(f"{path} exists. Pass --force to replace it.")


def export(path: Path, text: str, force: bool) -> None:
    """Write a file that the user named. Replacing different content needs `force`."""
    refuse_to_replace(path, force or (path.is_file() and path.read_bytes() in (b"", text.encode())))
    write_text(path, text)


def fingerprint(value: Any) -> str:
    """Return a short hash of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_fingerprint(path: Path) -> str:
    """Return a short hash of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
