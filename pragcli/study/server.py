"""Defines the study's web application. Its pages and URLs name no method, photo or species."""

import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.core.text import tidy
from pragcli.study.guard import Guard, refusal
from pragcli.study.responses import ResponseStore, Ticket


class NextRequest(BaseModel):
    rater: str = Field(max_length=60, pattern=r"\S")


class Answer(BaseModel):
    ticket: str
    choice: int | None = None
    text: str = Field("", max_length=limits.ANSWER_CHARACTERS)
    too_hard: bool = False


def make_app(responses: ResponseStore, jpeg: Callable[[str], bytes], token: str | None) -> FastAPI:
    """Return the application. `jpeg` gives an item's picture from its id."""
    app = FastAPI(openapi_url=None)
    app.middleware("http")(Guard(token))

    def ticket_called(id_: str) -> Ticket:
        if id_ not in responses.tickets:
            raise HTTPException(404, "This study never asked that question.")
        return responses.tickets[id_]

    @app.post("/api/next")
    def next_question(arrival: NextRequest) -> dict[str, Any]:
        rater = tidy(arrival.rater).casefold()
        ticket = responses.ask(rater)
        state = {
            "task": responses.plan.task,
            "done": responses.done[rater],
            "total": responses.quota,
        }
        if ticket is None:
            return state | {"ticket": None}
        photos = [f"photos/{ticket.id}/{place}" for place in range(len(ticket.photos))]
        caption = responses.question(ticket).caption
        return state | {"ticket": ticket.id, "caption": caption, "photos": photos}

    @app.post("/api/answer")
    def answer(given: Answer) -> dict[str, bool]:
        responses.answer(ticket_called(given.ticket), given.choice, given.text, given.too_hard)
        return {"saved": True}

    @app.get("/photos/{ticket}/{place}")
    def photo(ticket: str, place: int) -> Response:
        photos = ticket_called(ticket).photos
        if not 0 <= place < len(photos):
            raise HTTPException(404, "This question has no such photo.")
        try:
            return Response(jpeg(photos[place]), media_type="image/jpeg")
        except UserError as error:  # its path would tell the rater the species
            log.warning("%s", error)
            raise HTTPException(404, "This photo can't be read.") from None

    @app.exception_handler(UserError)
    def mistaken(_: Request, error: UserError) -> Response:
        return refusal(422, str(error))

    @app.exception_handler(RequestValidationError)
    def malformed(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return refusal(422, f"{first['loc'][-1]}: {first['msg']}.")

    @app.exception_handler(OSError)
    def unsaved(_: Request, error: OSError) -> Response:
        log.warning("The study can't write to its folder: %s.", error.strerror)
        return refusal(507, "The server can't save just now. Please try again later.")

    app.mount("/", StaticFiles(packages=[("pragcli.study", "page")], html=True))
    return app


def listen(host: str, port: int) -> socket.socket:
    """Return a listening socket, or raise `UserError` if the address can't be used."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise UserError(
            f"Can't listen on {host}, port {port}: {error.strerror}. Check --host and --port."
        ) from None


def serve(app: FastAPI, listener: socket.socket) -> None:
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
