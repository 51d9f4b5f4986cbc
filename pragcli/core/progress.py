"""Writes messages and progress to stderr, so that stdout holds only results."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from pragcli.core.errors import format_list
from pragcli.core.text import printable

log = logging.getLogger("pragcli")
stderr = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

_SECONDS_BETWEEN_LINES = 20
T = TypeVar("T")


def warn_left_out(left_out: Collection[object], what: str, most: int = 5) -> None:
    """If anything was left out of an input, say how many of `what`, and name the first few."""
    if left_out:
        log.warning("Left out %d %s: %s.", len(left_out), what, format_list(left_out, most))


def progress(
    items: Iterable[T], label: str, total: int, size: Callable[[T], int] = lambda _: 1
) -> Iterator[T]:
    """Yield the items while showing a bar on a terminal, or a line now and then in a log.

    `size` says how much of the `total` an item is, such as the photos of a batch.
    """
    with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        task = bar.add_task(escape(printable(label)), total=total)
        done, began = 0, (last_line := time.monotonic())
        for item in items:
            yield item
            done, now = done + size(item), time.monotonic()
            bar.update(task, completed=done)
            if bar.disable and done < total and now - last_line > _SECONDS_BETWEEN_LINES:
                left = timedelta(seconds=round((now - began) * (total - done) / done))
                log.info("%s: %d of %d, about %s left.", label, done, total, left)
                last_line = now
