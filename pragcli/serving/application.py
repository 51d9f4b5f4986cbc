"""Makes a guarded web application whose errors are plain sentences."""

import mimetypes

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.serving.guard import Guard, refusal

# Python takes these from the system, and Windows' registry may call a script plain text.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


def guarded_app(guard: Guard, unsaved: str) -> FastAPI:
    """Return an application with no routes yet. `unsaved` is shown when a file can't be written."""
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app = FastAPI(openapi_url=None)
    app.middleware("http")(guard)

    @app.exception_handler(UserError)
    def mistaken(request: Request, error: UserError) -> Response:
        return refusal(request, 422, str(error))

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return refusal(request, 422, f"{first['loc'][-1]}: {first['msg']}.")

    @app.exception_handler(OSError)
    def unwritable(request: Request, error: OSError) -> Response:
        log.warning("%s can't be written: %s.", error.filename or "A file", error.strerror)
        return refusal(request, 507, unsaved)

    @app.exception_handler(HTTPException)
    def absent(request: Request, error: HTTPException) -> Response:
        return refusal(request, error.status_code, error.detail)

    return app
