"""One chat server: its models, and the parts of a request that it turns out to take."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from threading import Lock
from typing import Any

from pydantic import ValidationError

from pragcli.core.errors import UserError, format_list
from pragcli.core.progress import log
from pragcli.models.speakers.served.connection import Connection, Rejected
from pragcli.models.speakers.served.replies import Completion, Reply

_MOST_CHOICES = 8  # some hosted servers take no more

# The fields that a request can do without, from the one that is missed least.
_OPTIONAL = ("n", "min_p", "top_p", "logprobs", "seed", "max_tokens")
_LOSSES = {"min_p": "--cut has no effect", "seed": "--seed does not repeat its samples"}


class ChatServer:
    """Asks for chat completions, from any number of threads.

    Attributes:
        most_choices: How many replies a request should ask for. It falls when the server rejects
            or ignores `n`.
    """

    def __init__(self, url: str) -> None:
        self.url, self.connection = url, Connection(url)
        self.most_choices = _MOST_CHOICES
        self._refused: set[str] = set()
        self._warned: set[str] = set()
        self._lock = Lock()

    @cached_property
    def only_model(self) -> str:
        """The model to use where the user names none."""
        listing, names = self.connection.request("/models"), None
        with suppress(KeyError, TypeError):
            names = sorted({str(model["id"]) for model in listing["data"] or ()})
        if names is None:
            raise self.connection.unreadable(listing)
        if len(names) != 1:
            listed = format_list(names, 30) or "no models"
            raise UserError(f"Name the model with --model. {self.url} lists {listed}.")
        return names[0]

    def complete(self, fields: Mapping[str, Any], count: int) -> list[Reply]:
        """Return from one to `count` replies, leaving out the fields that the server rejects."""
        refused, count = set(self._refused), min(count, self.most_choices)
        while True:
            body = _without(refused, fields) | ({"n": count} if count > 1 else {})
            try:
                answer = self.connection.request("/chat/completions", body)
                break
            except Rejected as rejection:
                if (suspect := _suspect(body, rejection.reason)) is None:
                    raise
                if suspect == "n":
                    count //= 2  # llama.cpp takes as many as it has slots
                    self.most_choices = min(self.most_choices, count)
                else:
                    refused.add(suspect)
        try:
            replies = Completion.model_validate(answer).choices[:count]
        except ValidationError:
            raise self.connection.unreadable(answer) from None
        with self._lock:  # only a success shows that the fields were at fault
            self._refused |= refused
            if len(replies) < count:
                self.most_choices = min(self.most_choices, len(replies))
        for field in refused & _LOSSES.keys():
            if fields.get(field):
                self.warn_once(f"{self.url} rejects `{field}`, so {_LOSSES[field]}.")
        return replies

    def warn_once(self, message: str) -> None:
        with self._lock:
            if message not in self._warned:
                self._warned.add(message)
                log.warning("%s", message)


def _without(refused: set[str], fields: Mapping[str, Any]) -> dict[str, Any]:
    body = {name: value for name, value in fields.items() if name not in refused}
    if "max_tokens" in refused:  # OpenAI's newer models know the limit by another name
        body["max_completion_tokens"] = fields["max_tokens"]
    return body


def _suspect(body: Mapping[str, Any], reason: str) -> str | None:
    """Return the optional field that a rejection names, or else the one that is missed least."""
    sent = [field for field in _OPTIONAL if field in body]
    named = [field for field in sent if re.search(rf"(?<![\w\\]){field}\b", reason)]
    return next(iter(named or sent), None)
