"""Defines the study's web application. Its pages and URLs name no method, photo or species."""

from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, HTTPException, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.core.text import tidy
from pragcli.serving.application import guarded_app
from pragcli.serving.guard import Guard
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
    app = guarded_app(
        Guard(token, "Under another name than localhost, a study needs --token."),
        "The server can't save just now. Please try again later.",
    )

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

    app.mount("/", StaticFiles(packages=[("pragcli.study", "page")], html=True))
    return app
