"""A JSONL file that only grows, for what can't be made again."""

import json
import os
from pathlib import Path
from typing import Any

from pragcli.core.errors import UserError
from pragcli.store.files import json_lines


def read_journal(path: Path) -> list[dict[str, Any]]:
    rows = []
    for number, line in enumerate(_whole(path).split(b"\n"), 1):
        try:
            rows += [json.loads(line)] if line.strip() else []
        except ValueError:
            raise UserError(f"{path}, line {number}: not valid JSON. Mend that line.") from None
    return rows


def append_to_journal(path: Path, row: dict[str, Any]) -> None:
    """Return only once the row is on disk. One process at a time may write."""
    with path.open("a+b") as file:
        if file.tell():
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                file.truncate(len(whole := _whole(path)))
                file.write(b"\n" * whole.endswith(b"}"))
        file.write(json_lines([row]).encode())
        file.flush()
        os.fsync(file.fileno())


def _whole(path: Path) -> bytes:
    """The file, less a last line that a kill or a full disk tore before it was acknowledged."""
    content = path.read_bytes() if path.exists() else b""
    end = content.rfind(b"\n") + 1
    try:
        json.loads(content[end:])
    except ValueError:
        return content[:end]
    return content.rstrip()
