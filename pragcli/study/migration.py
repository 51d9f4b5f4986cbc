"""Brings what earlier releases stored of a study up to date, as it is read."""

from contextlib import suppress
from pathlib import Path

from pragcli.core.files import read_json, write_text
from pragcli.run.directory import Facts
from pragcli.study.folder import KEPT_TEXTS


def released_options(folder: Path) -> Facts:
    """Return what release 0.1 kept in protocol.json, and give each text in it a file."""
    stored = read_json(path) if (path := folder / "protocol.json").exists() else {}
    for name, file in KEPT_TEXTS.items():
        text = stored.get(name)
        stored[name] = file if text else None
        if text and not (folder / file).exists():
            with suppress(OSError):  # a read-only study can still be scored
                write_text(folder / file, text)
    if stored.get("platform") == "mturk":  # which has closed
        del stored["platform"]
    return stored
