"""A JSONL file that only grows, for what can't be made again."""

import json
import os
from pathlib import Path
from typing import Any

from pragcli.common.errors import UserError
from pragcli.store.files import json_lines


def read_journal(path: Path) -> list[dict[str, Any]]:
    """The whole lines. A last one without its line break was never acknowledged."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    rows = []
    for number, line in enumerate(lines, 1):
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
            if file.read(1) != b"\n":  # torn by a kill or a full disk
                file.truncate(path.read_bytes().rfind(b"\n") + 1)
        file.write(json_lines([row]).encode())
        file.flush()
        os.fsync(file.fileno())
