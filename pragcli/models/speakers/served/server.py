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
from pragcli.models.speakers.served.connection import Connection, Filtered, Rejected
from pragcli.models.speakers.served.messages import with_blank_items
from pragcli.models.speakers.served.replies import Completion, Message, Reply

_MOST_CHOICES = 8  # some hosted servers take no more
_REASONING_TOKENS, _FEWEST_REASONING_TOKENS = 4096, 256

# The fields that a request can do without, from the one that is missed least.
_OPTIONAL = ("n", "min_p", "top_p", "logprobs", "seed", "max_tokens", "temperature")
_LOSSES = {
    "min_p": "its samples are drawn from all words, without the default cut",
    "seed": "only the cache repeats its samples",
    "temperature": "a literal caption is one of its samples, and may not be the likeliest",
}
_SPENT_ON_REASONING = re.compile(r"output limit was reached")  # OpenAI's words, in an error
_LIMIT_TOO_HIGH = re.compile(r"token|context", re.I)


class ChatServer:
    """Asks one model for chat completions, from any number of threads.

    With `needs_cut`, the user gave `cut`, so a server that rejects `min_p` is an error.

    Attributes:
        most_choices: How many replies a request should ask for. It falls when the server rejects
            or ignores `n`.
        answered: The keys of the replies that this command has received.
    """

    def __init__(self, url: str, needs_cut: bool = False) -> None:
        self.url, self.connection, self._needs_cut = url, Connection(url), needs_cut
        self.most_choices = _MOST_CHOICES
        self.answered: set[str] = set()
        self._reasons: bool | None = None  # unknown, until a reply shows it
        self._reasoning_tokens = _REASONING_TOKENS
        self._refused: set[str] = set()
        self._warned: set[str] = set()
        self._lock, self._checking = Lock(), Lock()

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
            raise UserError(f"Name the model with `model`. {self.url} lists {listed}.")
        return names[0]

    def complete(self, fields: Mapping[str, Any], count: int) -> list[Reply]:
        """Return from one to `count` replies. Where the photo is turned away, they say so."""
        try:
            return self._with_room_if_needed(fields, count)
        except Rejected as rejection:
            if not isinstance(rejection, Filtered):
                # If a blank picture is rejected too, the fault is not the photo's, and this raises.
                blank = {**fields, "messages": with_blank_items(fields["messages"])}
                self._replies(blank, 1, with_room=self._reasons is not False)
            refusal = Message(refusal=rejection.reason)
            return [Reply(message=refusal, finish_reason="content_filter")] * count

    def warn_once(self, message: str) -> None:
        with self._lock:
            if message not in self._warned:
                self._warned.add(message)
                log.warning("%s", message)

    def _with_room_if_needed(self, fields: Mapping[str, Any], count: int) -> list[Reply]:
        """Hold the model to `max_tokens`, until it turns out to spend them on reasoning."""
        if not self._reasons:
            replies = self._replies(fields, count)
            is_cut = any(reply.is_cut for reply in replies)
            with self._checking:
                if any(reply.shows_reasoning for reply in replies):
                    self._reasons = True
                elif is_cut and self._reasons is None:
                    # Only its end tells a long answer from reasoning that the template opened.
                    [longer] = self._replies(fields, 1, with_room=True)
                    self._reasons = longer.shows_reasoning or not longer.is_whole
            if not (is_cut and self._reasons):
                return replies
        return self._replies(fields, count, with_room=True)

    def _replies(
        self, fields: Mapping[str, Any], count: int, with_room: bool = False
    ) -> list[Reply]:
        """Return from one to `count` replies, leaving out the fields that the server rejects."""
        refused, room = set(self._refused), self._reasoning_tokens if with_room else 0
        count = hoped = min(count, self.most_choices)
        while True:
            limited = {**fields, "max_tokens": fields["max_tokens"] + room}
            body = _without(refused, limited) | ({"n": count} if count > 1 else {})
            try:
                replies = self._choices(body)
                break
            except Rejected as rejection:
                if room > _FEWEST_REASONING_TOKENS and _LIMIT_TOO_HIGH.search(rejection.reason):
                    room //= 2
                elif (suspect := _suspect(body, rejection)) is None:
                    raise
                elif suspect == "n":
                    count //= 2  # llama.cpp takes as many as it has slots
                else:
                    refused.add(suspect)
        with self._lock:  # only a success shows that the fields were at fault
            self._refused |= refused
            self._reasoning_tokens = room or self._reasoning_tokens
            if len(replies) < hoped:
                self.most_choices = min(self.most_choices, len(replies))
        self._report_losses(fields, refused)
        return [reply.model_copy(update={"had_room": with_room}) for reply in replies]

    def _choices(self, body: dict[str, Any]) -> list[Reply]:
        count = body.get("n", 1)
        try:
            answer = self.connection.request("/chat/completions", body)
        except Rejected as rejection:
            if _SPENT_ON_REASONING.search(rejection.reason):
                return [Reply(message=Message(), finish_reason="length")] * count
            raise
        try:
            replies = Completion.model_validate(answer).choices
        except ValidationError:
            raise self.connection.unreadable(answer) from None
        # One verdict stands for all the choices, and does not show that the server ignores `n`.
        is_refused = all(reply.is_filtered or reply.message.refusal for reply in replies)
        return (replies * count if is_refused else replies)[:count]

    def _report_losses(self, fields: Mapping[str, Any], refused: set[str]) -> None:
        lost = refused & fields.keys() & _LOSSES.keys()
        if not fields.get("min_p"):
            lost.discard("min_p")
        if self._needs_cut and "min_p" in lost:
            raise UserError(f"{self.url} rejects `min_p`, so it can't follow `cut`. Leave it out.")
        for field in sorted(lost):
            self.warn_once(f"{self.url} rejects `{field}`, so {_LOSSES[field]}.")


def _without(refused: set[str], fields: Mapping[str, Any]) -> dict[str, Any]:
    body = {name: value for name, value in fields.items() if name not in refused}
    if "max_tokens" in refused:  # OpenAI's newer models know the limit by another name
        body["max_completion_tokens"] = fields["max_tokens"]
    return body


def _suspect(body: Mapping[str, Any], rejection: Rejected) -> str | None:
    """Return the optional field that a rejection names, or else the one that is missed least."""
    if isinstance(rejection, Filtered):
        return None
    sent = [field for field in _OPTIONAL if field in body]
    said = f"{rejection.reason} {rejection.field}"
    named = [field for field in sent if re.search(rf"(?<![\w\\]){field}\b", said)]
    return next(iter(named or sent), None)
