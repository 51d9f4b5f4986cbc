"""Serves the review page and its decisions."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from pragcli.collection.options import ReviewOptions
from pragcli.collection.review.decisions import Conflict, RowState
from pragcli.collection.review.queue import NoSuchRow, Reply, ReviewQueue
from pragcli.collection.table import CaptionTable
from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.photos.opening import as_jpeg, open_photo
from pragcli.serving import sockets
from pragcli.serving.application import guarded_app
from pragcli.serving.guard import Guard, refusal

_SIDES = {"small": 320, "medium": 900, "large": 4000}
_LARGEST_BODY = 2**17  # bytes; a decision holds two captions


def serve_review(options: ReviewOptions, on_ready: Callable[[str], None]) -> None:
    """Serve the review on 127.0.0.1 until Ctrl-C. `on_ready` is called with the page's address."""
    captions = CaptionTable(options.table)
    queue = ReviewQueue(captions, options.images)
    with sockets.listen("127.0.0.1", options.port) as listener:
        on_ready(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        sockets.serve(make_app(queue), listener)
    with suppress(UserError):
        captions.read()  # which puts back what a spreadsheet has saved over since the last request


class Decision(BaseModel):
    image: str
    was: RowState
    caption: str = Field(max_length=limits.CAPTION_CHARACTERS)


class Undoing(BaseModel):
    decision: str


def make_app(queue: ReviewQueue) -> FastAPI:
    """Return the application, which answers only under a loopback name."""
    app = guarded_app(
        Guard(None, "A review opens only at 127.0.0.1 or localhost.", _LARGEST_BODY),
        "The table can't be written, so nothing was saved. If it is open elsewhere, close it.",
    )

    @app.exception_handler(Conflict)
    @app.exception_handler(NoSuchRow)
    def outdated(request: Request, error: Exception) -> Response:
        return refusal(request, 409 if isinstance(error, Conflict) else 404, str(error))

    @app.get("/api/photos")
    def listing() -> Reply:
        return queue.listing()

    @app.get("/api/card")
    def card(image: str) -> Reply:
        return queue.card(image)

    @app.post("/api/decide")
    def decide(decision: Decision) -> Reply:
        return queue.decide(decision.image, decision.was, decision.caption)

    @app.post("/api/undo")
    def undo(undoing: Undoing) -> Reply:
        return queue.undo(undoing.decision)

    @app.get("/photo")
    def photo(image: str, size: Literal["small", "medium", "large"] = "medium") -> Response:
        if (path := queue.photo(image)) is None or not path.is_file():
            raise HTTPException(404, "There is no such photo.")
        scale = _scaled.__wrapped__ if size == "large" else _scaled  # too large to keep
        return Response(scale(path, _SIDES[size], path.stat().st_mtime_ns), media_type="image/jpeg")

    app.mount("/", StaticFiles(packages=[("pragcli.collection.review", "page")], html=True))
    return app


@lru_cache(maxsize=512)
def _scaled(path: Path, side: int, modified: int) -> bytes:
    """Return a photo as a JPEG, which is remembered until the file is `modified` again."""
    return as_jpeg(open_photo(path), side)
