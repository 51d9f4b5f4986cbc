"""Defines the study's web application. Its pages and URLs name no method, photo or species."""

from collections.abc import Callable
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
from pragcli.core.progress import log
from pragcli.core.text import shown_words, tidy
from pragcli.serving.application import guarded_app
from pragcli.serving.guard import Guard
from pragcli.study import tasks
from pragcli.study.platforms import PLATFORMS, is_preview, platform_ids, submission
from pragcli.study.responses import PRACTICE, ResponseStore, Ticket
from pragcli.study.task import Response

_LONGEST_NAME = 60


class NextRequest(BaseModel):
    rater: str = ""
    link: dict[str, Annotated[str, Field(max_length=500)]] = {}  # the parameters of the page's
    agrees: bool = False


class Answer(Response):
    ticket: str


def make_app(
    responses: ResponseStore,
    jpeg: Callable[[str], bytes],
    token: str | None,
    public_url: str | None = None,
) -> FastAPI:
    """Return the application. `jpeg` gives an item's picture from its id."""
    platform = responses.protocol.platform
    guard = Guard(
        token,
        "Under another name than localhost, a study needs --token.",
        public_host=_host_of(public_url) if public_url else None,
        framed_by=PLATFORMS[platform].framed_by if platform else "'none'",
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
        return _next(responses, arrival)

    @app.post("/api/answer")
    def answer(given: Answer) -> dict[str, Any]:
        return {"saved": True} | responses.answer(ticket_called(given.ticket), given)

    @app.get("/photos/{ticket}/{place}")
    def photo(ticket: str, place: int) -> fastapi.Response:
        photos = ticket_called(ticket).photos
        if not 0 <= place < len(photos):
            raise HTTPException(404, "This question has no such photo.")
        try:
            return fastapi.Response(jpeg(photos[place]), media_type="image/jpeg")
        except UserError as error:  # its path would tell the rater the species
            count = responses.withdraw([photos[place]])
            log.warning("%s Its %d questions are left out until a restart.", error, count)
            raise HTTPException(404, "This photo can't be read.") from None

    app.mount("/", StaticFiles(packages=[("pragcli.study", "page")]))
    return app


def _next(responses: ResponseStore, arrival: NextRequest) -> dict[str, Any]:
    protocol = responses.protocol
    state = {"task": responses.plan.task, "ticket": None, "done": 0, "total": responses.quota}
    if is_preview(arrival.link):
        return state | {"stage": "preview"}
    ids = platform_ids(arrival.link, protocol.platform)
    rater = tidy(next(iter(ids.values()), arrival.rater)).casefold()
    if not 0 < len(rater) <= _LONGEST_NAME:
        raise UserError(f"Please give a name or code of up to {_LONGEST_NAME} characters.")
    is_told = arrival.agrees or not (protocol.consent or protocol.instructions)
    if rater not in responses.raters and not is_told:
        return state | {"stage": "intro"}
    responses.enrol(rater, ids)
    ticket, done = responses.ask(rater), responses.done(rater)
    state |= {"done": done, "total": max(done, responses.quota)}
    if ticket is None:
        end = {"code": protocol.completion_code, "url": protocol.completion_url}
        form = submission(arrival.link, responses.raters[rater])
        return state | {"stage": "thanks", "total": done, "completion": end | {"form": form}}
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
        protocol=responses.protocol,
        # In a platform's frame the browser sends no cookie, so every request carries the token.
        query=f"?token={token}" if token else "",
        longest=limits.ANSWER_CHARACTERS,
        id_parameters=" ".join(["assignmentId", *(each.rater for each in PLATFORMS.values())]),
    )


def _host_of(url: str) -> str:
    """Return an address's host as browsers write it in an origin."""
    parts = urlsplit(url.lower())
    return parts.netloc.removesuffix(":443" if parts.scheme == "https" else ":80")
