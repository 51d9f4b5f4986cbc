"""A served model as a speaker, which asks only for the replies that it does not have yet."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from multiprocessing.pool import ThreadPool
from threading import Event
from typing import Any

from pragcli.core.errors import UserError
from pragcli.core.files import fingerprint
from pragcli.core.sequences import batched, grouped, seed_from
from pragcli.decoding.method import Together
from pragcli.decoding.protocol import Sentence
from pragcli.models.encoding_cache import photo_key
from pragcli.models.speakers.served.messages import instruction_of, messages
from pragcli.models.speakers.served.replies import Reply
from pragcli.models.speakers.served.sentences import EMPTY, ONLY_REASONING, sentence_in
from pragcli.models.speakers.served.server import ChatServer
from pragcli.photos.opening import Photo
from pragcli.run.cache import Cache

_ATTEMPTS = 3  # at a sample whose replies are empty
_SEEDS = 2**31  # the range that every server takes


@dataclass(frozen=True)
class _Pool:
    """Describes the samples of one trial, or a greedy reply if it has no seed."""

    items: tuple[Photo | str, ...] = field(compare=False)  # equal photos share their replies
    content: str  # a fingerprint of the items
    instruction: str
    max_length: int
    cut: float = 0
    seed: int | None = None
    attempt: int = 0


_Wanted = tuple[_Pool, int]  # a sample, by its number in the pool


class ServedSpeaker:
    """Draws whole sentences from a server. `locate` gives a context's photo or source text.

    Each reply is cached as it arrives, so that a crash loses only those under way.
    """

    def __init__(
        self,
        server: ChatServer,
        model: str,
        prompt: str | None,
        locate: Callable[[Any], Photo | str],
        cache: Cache,
        of_text: bool = False,
    ) -> None:
        self._server, self._model, self._locate, self._cache = server, model, locate, cache
        self.identity = fingerprint([server.url, model])  # also its replies' group in the cache
        self._prompt, self._of_text = prompt, of_text
        self._has_answered = Event()  # shared with the speakers that have other prompts
        self.max_length = 128 if of_text else 48
        self.rows_at_once = max(256, 16 * server.connection.requests_at_once)

    def with_prompt(self, prompt: str) -> "ServedSpeaker":
        """Return a speaker that has another prompt and shares everything else."""
        other = copy.copy(self)
        other._prompt = prompt
        return other

    def draw(
        self,
        contexts: Sequence[Any],
        seeds: Sequence[int],
        count: int,
        *,
        max_length: int,
        cut: float,
        greedy_first: bool,
    ) -> list[list[Sentence]]:
        rows = []
        for context, seed in zip(contexts, seeds, strict=True):
            shown = context if isinstance(context, Together) else Together((context,))
            items = tuple(map(self._locate, shown.contexts))
            instruction = instruction_of(self._prompt or shown.instruction)
            greedy = _Pool(items, " ".join(map(_content_of, items)), instruction, max_length)
            pool = replace(greedy, cut=float(cut), seed=seed)
            rows.append([(greedy if greedy_first and n == 0 else pool, n) for n in range(count)])
        for row in rows:
            self._forget_if_fruitless(row)
        found = self._sentences([wanted for row in rows for wanted in row])
        drawn = [[found[wanted] for wanted in row] for row in rows]
        if any(one.warning != ONLY_REASONING for one in found.values()):
            self._has_answered.set()
        elif not self._has_answered.is_set():  # every further photo would cost as much in vain
            raise UserError(
                f"{self._model} used all its tokens before it began its answer. "
                "Turn its reasoning off on the server, or raise `max_length`."
            )
        if any(one.text and one.log_prob is None for one in found.values()):
            self._server.warn_once(
                f"{self._server.url} gives no log-probabilities, so fluency has no part in "
                "choosing a caption, and is not reported."
            )
        return [self._filled(row, wanted[0][0]) for row, wanted in zip(drawn, rows, strict=True)]

    def _forget_if_fruitless(self, row: Sequence[_Wanted]) -> None:
        """Let a trial be asked again if an earlier command got no caption for it."""
        attempts = [(replace(pool, attempt=a), n) for a in range(_ATTEMPTS) for pool, n in row]
        for pool, number in attempts:
            reply = self._cache.get(self._key(pool, number), Reply.model_validate_json)
            if reply and sentence_in(reply, pool.max_length, self._of_text).text:
                return
        for key in {self._key(*one) for one in attempts} - self._server.answered:
            self._cache.remove(key)

    def _filled(self, sentences: list[Sentence], pool: _Pool) -> list[Sentence]:
        """Put another of a trial's sentences in the place of each empty one, which could win."""
        if spare := next((one for one in sentences if one.text), None):
            return [one if one.text else spare for one in sentences]
        item = pool.items[0]
        name = item.path if isinstance(item, Photo) else repr(item[:60])
        first = next((one for one in sentences if one.warning != EMPTY), sentences[0])
        self._server.warn_once(f"{self._model} gave no caption for {name}. {first.warning}")
        return [first] * len(sentences)

    def _sentences(self, wanted: Sequence[_Wanted]) -> dict[_Wanted, Sentence]:
        found: dict[_Wanted, Sentence] = {}
        for attempt in range(_ATTEMPTS):
            asked = [(replace(pool, attempt=attempt), number) for pool, number in wanted]
            found.update(zip(wanted, self._fetch(asked), strict=True))
            # A refusal stands, and a greedy reply would only be empty again.
            empty = [one for one in wanted if found[one].warning == EMPTY]
            wanted = [(pool, number) for pool, number in empty if pool.seed is not None]
        return found

    def _fetch(self, wanted: Sequence[_Wanted]) -> list[Sentence]:
        """Ask in rounds, since a request may bring fewer replies than it asks for."""
        cached = {w: self._cache.get(self._key(*w), Reply.model_validate_json) for w in wanted}
        found = {one: reply for one, reply in cached.items() if reply}
        while missing := [one for one in cached if one not in found]:
            pools = grouped(missing, lambda one: one[0]).values()
            requests = [part for p in pools for part in batched(p, self._server.most_choices)]
            self._ask_all(requests, found)
        return [sentence_in(found[one], one[0].max_length, self._of_text) for one in wanted]

    def _ask_all(self, requests: Sequence[Sequence[_Wanted]], found: dict[_Wanted, Reply]) -> None:
        """After a failure, let the requests that are under way finish, and start no others."""
        stopped = Event()

        def ask(wanted: Sequence[_Wanted]) -> None:
            try:
                if not stopped.is_set():
                    found.update(self._ask(wanted))
            except Exception:
                stopped.set()
                raise

        # Unlike an executor's, these threads don't make Ctrl-C wait for a slow server.
        with ThreadPool(self._server.connection.requests_at_once) as threads:
            try:
                threads.map(ask, requests, chunksize=1)
            finally:
                stopped.set()

    def _ask(self, wanted: Sequence[_Wanted]) -> dict[_Wanted, Reply]:
        pool, first = wanted[0]
        fields = {
            "model": self._model,
            "messages": messages(pool.instruction, pool.items),
            "max_tokens": pool.max_length,
            "logprobs": True,
            "temperature": 0,
        }
        if pool.seed is not None:
            # Servers give a request's further choices the seeds that follow its own.
            seed = (seed_from(pool.seed, pool.attempt) + first) % _SEEDS
            fields |= {"temperature": 1, "top_p": 1, "min_p": pool.cut, "seed": seed}
        replies = dict(zip(wanted, self._server.complete(fields, len(wanted)), strict=False))
        for one, reply in replies.items():
            self._server.answered.add(key := self._key(*one))
            self._cache.put(key, reply.model_dump_json().encode(), self.identity)
        return replies

    def _key(self, pool: _Pool, number: int) -> str:
        asked = [self.identity, pool.instruction, pool.content]
        return fingerprint([*asked, pool.max_length, pool.cut, pool.seed, pool.attempt, number])


def _content_of(item: Photo | str) -> str:
    return fingerprint(item) if isinstance(item, str) else photo_key(item)
