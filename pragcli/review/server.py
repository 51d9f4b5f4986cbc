"""Defines the review's web application."""

from typing import Any

from fastapi import FastAPI, HTTPException, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel

from pragcli.data.photos import as_jpeg, open_photo
from pragcli.review.queue import Conflict, ReviewQueue, RowState
from pragcli.serving.application import guarded_app
from pragcli.serving.guard import Guard

_SIDE = 900
_LARGEST_BODY = 2**17  # bytes; a decision holds two captions


class Decision(BaseModel):
    image: str
    was: RowState
    new: RowState


def make_app(queue: ReviewQueue) -> FastAPI:
    """Return the application, which answers only under a loopback name."""
    app = guarded_app(
        Guard(None, "A review opens only at 127.0.0.1 or localhost.", _LARGEST_BODY),
        "The table can't be written, so nothing was saved. If it is open elsewhere, close it.",
    )

    @app.get("/api/order")
    def order() -> dict[str, Any]:
        return queue.order()

    @app.get("/api/card")
    def card(image: str) -> dict[str, Any]:
        return queue.card(image)

    @app.post("/api/decide")
    def decide(decision: Decision) -> RowState:
        try:
            return queue.decide(decision.image, decision.was, decision.new)
        except Conflict as error:
            raise HTTPException(409, str(error)) from None

    @app.get("/photo")
    def photo(image: str) -> Response:
        if (path := queue.photo(image)) is None:
            raise HTTPException(404, "There is no such photo.")
        return Response(as_jpeg(open_photo(path), _SIDE), media_type="image/jpeg")

    app.mount("/", StaticFiles(packages=[("pragcli.review", "page")], html=True))
    return app
