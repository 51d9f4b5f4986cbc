"""Brings what earlier releases stored of a study up to date, as it is read."""

from pragcli.run.directory import Facts


def upgraded_protocol(stored: Facts) -> Facts:
    """Return a stored protocol without Mechanical Turk, which has closed."""
    return stored | {"platform": None} if stored.get("platform") == "mturk" else stored
