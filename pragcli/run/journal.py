"""Keeps an append-only JSONL file, for data that can't be computed again."""

import json
import os
from pathlib import Path
from typing import Any

from pragcli.core.errors import UserError
from pragcli.core.files import json_lines


def read_journal(path: Path) -> list[dict[str, Any]]:
    """Return the rows that were written completely."""
    rows = []
    for number, line in enumerate(_complete_lines(path).split(b"\n"), 1):
        try:
            rows += [json.loads(line)] if line.strip() else []
        except (ValueError, RecursionError):
            raise UserError(f"{path}, line {number}: not valid JSON. Mend that line.") from None
    return rows


def append_to_journal(path: Path, row: dict[str, Any]) -> None:
    """Append a row, and return only once it is on disk. One process at a time may write."""
    with path.open("a+b") as file:
        if file.tell():
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                file.truncate(len(whole := _complete_lines(path)))
                if whole.endswith(b"}"):
                    file.write(b"\n")
        file.write(json_lines([row]).encode())
        file.flush()
        os.fsync(file.fileno())


def _complete_lines(path: Path) -> bytes:
    """Return the file's content, without a last line cut short by a kill or a full disk."""
    content = path.read_bytes() if path.exists() else b""
    end = content.rfind(b"\n") + 1
    try:
        json.loads(content[end:])
    except (ValueError, RecursionError):
        return content[:end]
    return content.rstrip()
