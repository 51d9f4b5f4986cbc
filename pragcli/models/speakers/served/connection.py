"""Requests to one server through the `openai` client, with every failure as one clear message."""

import json
import os
import re
from typing import Any
from urllib.parse import quote

from pragcli.core.errors import UserError, first_line, needs_extra
from pragcli.core.text import tidy
from pragcli.models.speakers.served.address import is_confidential, is_openai, key_for, key_variable

with needs_extra("server"):
    import openai

_PLAIN_HEADERS = {"accept", "accept-encoding", "content-type", "content-length", "user-agent"}
_OPENAI_HEADERS = {"openai-organization", "openai-project"}
_CONNECT_SECONDS = 10
_QUOTED_CHARACTERS = 300
_RESUME = "The same command goes on from the replies that have arrived; `force` asks again."
# How hosted servers word or code the verdict of a content filter.
_FILTER = re.compile(
    r"content[ _](filter|policy|management)|safety system|moderation|data_?inspection", re.I
)


class Rejected(UserError):
    """Reports a request that the server found fault with. `reason` is in the server's words."""

    def __init__(self, message: str, reason: str, field: str = "") -> None:
        super().__init__(message)
        self.reason, self.field = reason, field


class Filtered(Rejected):
    """Reports a request that a content filter turned away."""


class Connection:
    """Sends JSON to one address and nowhere else. The client retries, and honours Retry-After."""

    def __init__(self, url: str) -> None:
        self.url, self._key = url, key_for(url)
        self.requests_at_once = _from_environment("PRAGCAP_REQUESTS", 4, 1, 256)
        self._seconds = _from_environment("PRAGCAP_TIMEOUT", 300, 1, 86_400)
        retries = _from_environment("PRAGCAP_RETRIES", 4, 0, 100)
        try:
            transport = openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=url.startswith("https:"),  # a proxy could read photos sent over http
                event_hooks={"request": [self._set_headers]},
            )
        except (ImportError, ValueError, OSError) as error:
            raise UserError(
                f"The environment's proxy or certificates can't be used ({type(error).__name__}). "
                "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
            ) from None
        self._client = openai.OpenAI(
            base_url=url,
            api_key="unused",  # given none, the client would take OPENAI_API_KEY
            timeout=openai.Timeout(self._seconds, connect=min(self._seconds, _CONNECT_SECONDS)),
            max_retries=retries,
            http_client=transport,
        )

    def request(self, path: str, body: dict[str, Any] | None = None) -> Any:
        """Post `body`, or get the path if there is none, and return the JSON that comes back."""
        try:
            if body is None:
                return self._client.get(path, cast_to=object)
            return self._client.post(path, body=body, cast_to=object)
        except openai.APIStatusError as error:
            failure = self._failure(error)
        except openai.APITimeoutError:
            failure = UserError(
                f"{self.url} did not answer in time. Raise PRAGCAP_TIMEOUT, which is "
                f"{self._seconds} seconds, or lower PRAGCAP_REQUESTS. {_RESUME}"
            )
        except openai.APIConnectionError as error:
            cause = self._quoted(first_line(error.__cause__ or error))
            failure = UserError(
                f"{self.url} can't be reached ({cause}). Check that it is running. {_RESUME}"
            )
        except (ValueError, openai.APIError):
            failure = self.unreadable(None)
        raise failure  # outside the handlers, so that it carries no request with the key in it

    def unreadable(self, answer: Any) -> UserError:
        """Return the error for an answer that does not have the API's shape."""
        said = f" ({self._quoted(_reason(answer))})" if answer else ""
        return UserError(
            f"{self.url} did not answer as an OpenAI-compatible server does{said}. "
            "Check the URL, which usually ends in /v1."
        )

    def _set_headers(self, request: Any) -> None:
        # The client adds headers from the environment, which may be meant for any provider.
        allowed = _PLAIN_HEADERS | _OPENAI_HEADERS if is_openai(self.url) else _PLAIN_HEADERS
        for name in set(request.headers) - allowed:
            del request.headers[name]
        request.headers["host"] = request.url.netloc.decode()
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    def _failure(self, error: openai.APIStatusError) -> UserError:
        status, reason = error.status_code, self._quoted(_reason(error.body))
        said = f"{self.url} answered {status}" + (f" ({reason})" if reason else "")
        if status < 400:
            return UserError(
                f"{self.url} redirects to another address, and photos go only to the one that you "
                "give. If you trust the other, give it as `speaker`."
            )
        if status in (400, 403, 422, 451) and _FILTER.search(f"{reason} {error.code}"):
            return Filtered(f"{said}.", reason)
        if status == 403 and "logprobs" in reason:  # from OpenAI's reasoning models
            return Rejected(f"{said}.", reason)
        if status in (401, 403):  # the body is not quoted: some show a part of the key
            return self._unauthorized(status)
        if status in (400, 413, 415, 422, 451):
            return Rejected(f"{said}.", reason, str(error.param or ""))
        if status in (404, 405):
            return UserError(f"{said}. Check `model` and the URL, which usually ends in /v1.")
        if wait := self._quoted(error.response.headers.get("retry-after", "")):
            said += f", with Retry-After: {wait}"
        return UserError(f"{said}. {_RESUME}")

    def _unauthorized(self, status: int) -> UserError:
        if not is_confidential(self.url):
            return UserError(
                f"{self.url} needs a key ({status}), and none is sent over http:// to another "
                "machine. Use https://, or a tunnel such as `ssh -L 8000:localhost:8000 HOST` "
                "with http://localhost:8000/v1."
            )
        problem = "refused the key" if self._key else "needs a key"
        return UserError(f"{self.url} {problem} ({status}). Set it in {key_variable(self.url)}.")

    def _quoted(self, text: str) -> str:
        """Return the start of a server's words, without the key or control characters."""
        if key := self._key:
            for spelling in (key, json.dumps(key)[1:-1], quote(key, safe="")):
                text = text.replace(spelling, "[key]")
        return "".join(filter(str.isprintable, tidy(text)))[:_QUOTED_CHARACTERS].rstrip(".")


def _reason(body: Any) -> str:
    """Return the message in an error's body, wherever this kind of server puts it."""
    for field in ("error", "detail", "message"):
        if isinstance(body, dict) and body.get(field):
            body = body[field]
    return body if isinstance(body, str) else json.dumps(body) if body else ""


def _from_environment(variable: str, default: int, low: int, high: int) -> int:
    typed = os.environ.get(variable, "").strip() or str(default)
    if not (typed.isdecimal() and low <= int(typed) <= high):
        raise UserError(f"{variable} must be a whole number from {low} to {high}, not '{typed}'.")
    return int(typed)
