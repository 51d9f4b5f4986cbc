"""Decides which requests a server accepts."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

_Fault = tuple[int, str] | None  # a status and its reason

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def refusal(request: Request, status: int, reason: str) -> Response:
    """Return the reason as a sentence to a person who opened a link, and as JSON to a program."""
    if "text/html" in request.headers.get("accept", ""):
        return PlainTextResponse(reason, status)
    return JSONResponse({"detail": reason}, status)


@dataclass(frozen=True)
class Guard:
    """Refuses requests that lack the token or come from other sites, and adds security headers."""

    token: str | None
    wrong_name: str  # the message for a request under another name than localhost, with no token
    largest_body: int = 16_384  # bytes
    public_host: str | None = None  # under which a proxy serves the page

    async def __call__(
        self, request: Request, call_next: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        fault = self._of_stranger(request) or self._of_post(request)
        response = refusal(request, *fault) if fault else await call_next(request)
        response.headers.update(_HEADERS)
        if self.token and self._is_token(request.query_params.get("token")):
            response.set_cookie(self._cookie(request), self.token, httponly=True, samesite="strict")
        return response

    def _of_stranger(self, request: Request) -> _Fault:
        if self.token is None:
            # Another site can point its own name at this machine, but can't hide that name.
            return None if is_loopback(request.url.hostname) else (403, self.wrong_name)
        given = request.query_params.get("token"), request.cookies.get(self._cookie(request))
        if not any(map(self._is_token, given)):
            return 403, "Open the whole link that you were given, with its token."
        return None

    def _of_post(self, request: Request) -> _Fault:
        if request.method != "POST":
            return None
        headers = request.headers
        own = headers.get("host"), self.public_host
        is_foreign = "origin" in headers and urlsplit(headers["origin"]).netloc not in own
        if is_foreign or headers.get("sec-fetch-site", "same-origin") != "same-origin":
            return 403, "Answers from other sites are refused."
        if not headers.get("content-type", "").startswith("application/json"):
            return 415, "An answer must be JSON."
        if "transfer-encoding" in headers or not headers.get("content-length", "").isdigit():
            return 411, "An answer must state its length."
        if int(headers["content-length"]) > self.largest_body:
            return 413, "That answer is too long."
        return None

    def _is_token(self, text: str | None) -> bool:
        return secrets.compare_digest((text or "").encode(), (self.token or "").encode())

    @staticmethod
    def _cookie(request: Request) -> str:
        return f"pragcap-study-{request.url.port}"  # browsers share cookies between ports
