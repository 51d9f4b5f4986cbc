"""Decides which requests a server accepts."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import JSONResponse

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


def refusal(status: int, reason: str) -> Response:
    return JSONResponse({"detail": reason}, status)


@dataclass(frozen=True)
class Guard:
    """Refuses requests that lack the token or come from other sites, and adds security headers."""

    token: str | None
    wrong_name: str  # the message for a request under another name than localhost, with no token
    largest_body: int = 16_384  # bytes

    async def __call__(
        self, request: Request, call_next: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = (
            self._refuse_strangers(request)
            or _refuse_post(request, self.largest_body)
            or await call_next(request)
        )
        response.headers.update(_HEADERS)
        if self.token and self._is_token(request.query_params.get("token")):
            response.set_cookie(self._cookie(request), self.token, httponly=True, samesite="strict")
        return response

    def _refuse_strangers(self, request: Request) -> Response | None:
        if self.token is None:
            # Another site can point its own name at this machine, but can't hide that name.
            if not is_loopback(request.url.hostname):
                return refusal(403, self.wrong_name)
        elif not any(
            map(
                self._is_token,
                (request.query_params.get("token"), request.cookies.get(self._cookie(request))),
            )
        ):
            return refusal(403, "Open the whole link that you were given, with its token.")
        return None

    def _is_token(self, text: str | None) -> bool:
        return secrets.compare_digest((text or "").encode(), (self.token or "").encode())

    @staticmethod
    def _cookie(request: Request) -> str:
        return f"pragcap-study-{request.url.port}"  # browsers share cookies between ports


def _refuse_post(request: Request, largest_body: int) -> Response | None:
    if request.method != "POST":
        return None
    headers = request.headers
    own = urlsplit(headers["origin"]).netloc == headers.get("host") if "origin" in headers else True
    if not own or headers.get("sec-fetch-site", "same-origin") != "same-origin":
        return refusal(403, "Answers from other sites are refused.")
    if not headers.get("content-type", "").startswith("application/json"):
        return refusal(415, "An answer must be JSON.")
    if "transfer-encoding" in headers or not headers.get("content-length", "").isdigit():
        return refusal(411, "An answer must state its length.")
    if int(headers["content-length"]) > largest_body:
        return refusal(413, "That answer is too long.")
    return None
