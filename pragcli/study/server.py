"""Defines the study's web application. Its pages and URLs name no method, photo or species."""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import fastapi
from fastapi import FastAPI, HTTPException
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, FileSystemLoader
from pydantic import BaseModel, Field

from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.core.text import shown_words, tidy
from pragcli.serving.application import guarded_app
from pragcli.serving.guard import Guard
from pragcli.study import tasks
from pragcli.study.photos import StudyPhotos
from pragcli.study.platforms import PARTICIPANT, prolific_ids
from pragcli.study.protocol import texts_of
from pragcli.study.responses import PRACTICE, ResponseStore, Ticket
from pragcli.study.task import Response

_LONGEST_NAME = 60


class NextRequest(BaseModel):
    rater: str = ""
    link: dict[str, Annotated[str, Field(max_length=500)]] = {}  # the page's query
    agrees: bool = False


class Answer(Response):
    ticket: str


def make_app(responses: ResponseStore, photos: StudyPhotos, token: str | None) -> FastAPI:
    guard = Guard(
        token,
        "Under another name than localhost, a study needs `token`.",
        public_host=_host_of(url) if (url := responses.protocol.public_url) else None,
    )
    app = guarded_app(guard, "The server can't save just now. Please try again later.")
    page = _page(responses, token)

    def ticket_called(id_: str) -> Ticket:
        if id_ not in responses.tickets:
            raise HTTPException(404, "This study never asked that question.")
        return responses.tickets[id_]

    @app.get("/")
    @app.get("/index.html")
    def index() -> HTMLResponse:
        return HTMLResponse(page)

    @app.post("/api/next")
    def next_question(arrival: NextRequest) -> dict[str, Any]:
        photos.look_again()
        return _next(responses, photos, arrival)

    @app.post("/api/answer")
    def answer(given: Answer) -> dict[str, Any]:
        return {"saved": True} | responses.answer(ticket_called(given.ticket), given)

    @app.get("/photos/{ticket}/{place}")
    def photo(ticket: str, place: int) -> fastapi.Response:
        shown = ticket_called(ticket).photos
        if not 0 <= place < len(shown):
            raise HTTPException(404, "This question has no such photo.")
        if (jpeg := photos.jpeg(shown[place])) is None:
            raise HTTPException(404, "This photo can't be read.")  # its path names the species
        return fastapi.Response(jpeg, media_type="image/jpeg")

    app.mount("/", StaticFiles(packages=[("pragcli.study", "page")]))
    return app


def _next(responses: ResponseStore, photos: StudyPhotos, arrival: NextRequest) -> dict[str, Any]:
    protocol = responses.protocol
    state = {"task": responses.plan.task, "ticket": None, "done": 0, "total": responses.quota}
    ids = prolific_ids(arrival.link, is_required=bool(protocol.platform))
    rater = tidy(ids.get(PARTICIPANT, arrival.rater)).casefold()
    if not 0 < len(rater) <= _LONGEST_NAME:
        raise UserError(f"Please give a name or code of up to {_LONGEST_NAME} characters.")
    is_told = arrival.agrees or not (protocol.consent or protocol.instructions)
    if rater not in responses.raters and not is_told:
        return state | {"stage": "intro"}
    ticket, done = responses.ask(rater, ids), responses.done(rater)
    state |= {"done": done, "total": max(done, responses.quota)}
    if ticket is None:
        if ids and ids != responses.raters.get(rater):  # the work was done in another submission
            raise UserError(
                "You have finished this study already. Please return this submission on Prolific."
            )
        end = {"code": protocol.completion_code, "url": protocol.completion_url}
        return state | {"stage": "thanks", "total": done, "completion": end}
    if photos.is_paused:
        raise UserError(
            "The pictures can't be shown just now. Your answers are saved. Please reload the page "
            "in a few minutes."
        )
    question = responses.question(ticket)
    return state | {
        "stage": "practice" if ticket.kind == PRACTICE else "question",
        "ticket": ticket.id,
        "caption": question.caption,
        "words": shown_words(question.caption),
        "asks": question.asks,
        "options": [option.replace("_", " ") for option in question.options],
        "photos": [f"photos/{ticket.id}/{place}" for place in range(len(ticket.photos))],
    }


def _page(responses: ResponseStore, token: str | None) -> str:
    loader = FileSystemLoader([Path(__file__).parent, *tasks.__path__])
    templates = Environment(loader=loader, autoescape=True)
    return templates.get_template("study.html").render(
        task=responses.plan.task,
        platform=responses.protocol.platform,
        texts=texts_of(responses.protocol),
        # A browser may refuse cookies, so every request carries the token.
        query=f"?token={token}" if token else "",
        longest=limits.ANSWER_CHARACTERS,
        participant=PARTICIPANT,
    )


def _host_of(url: str) -> str:
    """Return an address's host as browsers write it in an origin."""
    parts = urlsplit(url.lower())
    return parts.netloc.removesuffix(":443" if parts.scheme == "https" else ":80")
