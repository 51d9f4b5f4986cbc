"""Writes messages and progress to stderr, so that stdout holds only results."""

import logging
import time
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track

from pragcli.core.errors import format_list
from pragcli.core.text import printable

log = logging.getLogger("pragcli")
stderr = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

_SECONDS_BETWEEN_LINES = 30
T = TypeVar("T")


def warn_left_out(left_out: Collection[object], what: str, most: int = 5) -> None:
    """If anything was left out of an input, say how many of `what`, and name the first few."""
    if left_out:
        log.warning("Left out %d %s: %s.", len(left_out), what, format_list(left_out, most))


def progress(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Yield the items while showing a bar on a terminal, or an occasional line in a log."""
    if stderr.is_terminal:
        yield from track(
            items, escape(printable(label)), total=total, console=stderr, transient=True
        )
        return
    last_line = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            log.info("%s: %d of %d", label, done, total)
            last_line = time.monotonic()
        yield item
