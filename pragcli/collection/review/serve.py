"""The `review` command."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pragcli.collection.review.queue import ReviewQueue
from pragcli.collection.table import CaptionTable
from pragcli.core.errors import UserError, within
from pragcli.serving import require_web_packages


def serve_review(
    table: Path | str,
    *,
    images: Path | str | None = None,
    port: int = 8000,
    on_ready: Callable[[str], None] = print,
) -> None:
    """Serve a page on 127.0.0.1 for accepting and correcting a table's captions, until Ctrl-C.

    Args:
        table: A table of image and caption, such as `describe` writes.
        images: The folder of the photos, if the table's paths don't lead to them.
        port: The port, or 0 for any free one.
        on_ready: A function that is called with the page's address.
    """
    require_web_packages("review")
    from pragcli.collection.review.server import make_app
    from pragcli.serving import sockets

    within("--port", port, 0, 65535)
    captions = CaptionTable(Path(table))
    queue = ReviewQueue(captions, None if images is None else Path(images))
    with sockets.listen("127.0.0.1", port) as listener:
        on_ready(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        sockets.serve(make_app(queue), listener)
    with suppress(UserError):
        captions.read()  # which puts back what a spreadsheet has saved over since the last request
