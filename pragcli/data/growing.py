"""A user's table that is written as the work goes on, and picked up again after an interruption."""

from pathlib import Path
from typing import Any

from pragcli.data.tables import table_text
from pragcli.store.files import read_json, refuse_to_replace, write_json, write_text

Rows = list[dict[str, Any]]


class GrowingTable:
    """Until it is whole, a hidden file beside it holds its rows and what they were made from."""

    def __init__(self, path: Path, force: bool) -> None:
        self._path, self._force = path, force
        self._notes = path.parent / f".{path.name}.unfinished"
        self._recipe = ""
        refuse_to_replace(path, force or self._notes.exists())

    def resume(self, recipe: str) -> Rows:
        self._recipe, notes = recipe, read_json(self._notes) if self._notes.exists() else {}
        if notes.get("recipe") == recipe and not self._force:
            return notes["rows"]
        refuse_to_replace(self._path, self._force)
        return []

    def write(self, rows: Rows, whole: bool) -> None:
        write_json(self._notes, {"recipe": self._recipe, "rows": rows})
        write_text(self._path, table_text(self._path, rows))
        if whole:
            self._notes.unlink()
