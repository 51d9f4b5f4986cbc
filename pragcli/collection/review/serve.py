"""The `review` command."""

from collections.abc import Callable
from contextlib import suppress

from pragcli.collection.options import ReviewOptions
from pragcli.collection.review.queue import ReviewQueue
from pragcli.collection.review.server import make_app
from pragcli.collection.table import CaptionTable
from pragcli.core.errors import UserError
from pragcli.serving import sockets


def serve_review(options: ReviewOptions, on_ready: Callable[[str], None]) -> None:
    """Serve the review on 127.0.0.1 until Ctrl-C. `on_ready` is called with the page's address."""
    captions = CaptionTable(options.table)
    queue = ReviewQueue(captions, options.images)
    with sockets.listen("127.0.0.1", options.port) as listener:
        on_ready(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        sockets.serve(make_app(queue), listener)
    with suppress(UserError):
        captions.read()  # which puts back what a spreadsheet has saved over since the last request
