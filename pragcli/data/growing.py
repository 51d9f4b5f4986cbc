"""Writes a user's table as the work goes on, and resumes it after an interruption."""

from pathlib import Path
from typing import Any

from pragcli.data.tables import table_text
from pragcli.store.files import read_json, refuse_to_replace, write_json, write_text

Rows = list[dict[str, Any]]


class GrowingTable:
    """Keeps a table's rows and their recipe in a hidden file until the table is complete."""

    def __init__(self, path: Path, force: bool) -> None:
        self._path, self._force = path, force
        self._notes = path.parent / f".{path.name}.unfinished"
        self._recipe = ""
        refuse_to_replace(path, force or self._notes.exists())

    def resume(self, recipe: str) -> Rows:
        """Return the rows that an interrupted command wrote with the same recipe, if any."""
        self._recipe, notes = recipe, read_json(self._notes) if self._notes.exists() else {}
        if notes.get("recipe") == recipe and not self._force:
            return notes["rows"]
        refuse_to_replace(self._path, self._force)
        return []

    def write(self, rows: Rows, whole: bool) -> None:
        """Write all rows so far. `whole` says that no more will follow."""
        write_json(self._notes, {"recipe": self._recipe, "rows": rows})
        write_text(self._path, table_text(self._path, rows))
        if whole:
            self._notes.unlink()
