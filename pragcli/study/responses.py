"""Stores who was asked what, and their answers. Each is on disk before the server replies."""

import secrets
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from pathlib import Path

from pragcli.core.records import Record
from pragcli.core.sequences import seed_from
from pragcli.core.text import words
from pragcli.run.directory import Facts
from pragcli.run.journal import append_to_journal, read_journal
from pragcli.study.folder import ANSWERS, ASKED, CHECKS, RATERS
from pragcli.study.options import Protocol
from pragcli.study.questions import Assigner, Plan, Question
from pragcli.study.task import Response, all_tasks

REAL, PRACTICE, CHECK = "", "practice", "check"


class Ticket(Record):
    """Records one question put to one rater. The page learns only its id."""

    id: str
    rater: str
    question: int
    photos: tuple[str, ...]  # in the order shown
    kind: str = REAL
    time: float = 0  # when it was first shown


class ResponseStore:
    """Hands out questions and saves answers, from any of the server's threads."""

    def __init__(self, folder: Path, plan: Plan, protocol: Protocol) -> None:
        self.plan, self.protocol, self.task = plan, protocol, all_tasks()[plan.task]
        self._folder, self._lock = folder, threading.Lock()
        self._assigner = Assigner(plan.questions)
        self.raters = {row["rater"]: row["ids"] for row in read_journal(folder / RATERS)}
        self.tickets: dict[str, Ticket] = {}
        self._unanswered: dict[str, list[Ticket]] = defaultdict(list)  # by rater
        self._awaited: dict[str, float] = {}  # since when, for tickets not answered or abandoned
        self._answers: dict[str, Facts] = {}
        self._done: Counter[tuple[str, str]] = Counter()  # by rater and kind
        for row in read_journal(folder / ASKED):
            self._note(Ticket(**row))
        for row in (*read_journal(folder / ANSWERS), *read_journal(folder / CHECKS)):
            if row["ticket"] in self.tickets and row["ticket"] not in self._answers:
                self._note_answer(self.tickets[row["ticket"]], row)

    @property
    def quota(self) -> int:
        """How many real questions a rater gets."""
        most = max(0, self._assigner.pairs - self.protocol.practice)
        return min(self.protocol.quota or most, most)

    def done(self, rater: str) -> int:
        return self._done[rater, REAL]

    def question(self, ticket: Ticket) -> Question:
        """Return a ticket's question, in which a check's instruction replaces the caption."""
        question = self.plan.questions[ticket.question]
        if ticket.kind != CHECK:
            return question
        caption = f"To show that you are reading, {self._check(ticket)[0]}."
        return question.model_copy(update={"caption": caption})

    def withdraw(self, photos: Collection[str]) -> bool:
        """Ask only the questions that show none of these photos, and return True.

        If that would leave a rater nothing to answer, change nothing and return False.
        """
        usable = {
            number: question.pair
            for number, question in enumerate(self.plan.questions)
            if not any(photo in photos for photo in self.task.photos(question))
        }
        if len(set(usable.values())) <= self.protocol.practice:
            return False
        with self._lock:
            self._assigner.offer(usable)
        return True

    def ask(self, rater: str, ids: Mapping[str, str] | None = None) -> Ticket | None:
        """Return the rater's unanswered question, or else a new one, or None if they are done.

        A platform's `ids` are recorded only for a visit in which there is something to answer.
        """
        with self._lock:
            self._release_abandoned()
            if self.done(rater) >= self.quota:
                return None
            kind = self._kind_due(rater)
            for ticket in reversed(self._unanswered[rater]):
                if ticket.kind == kind and ticket.question in self._assigner.offered:
                    self._enrol(rater, ids)
                    self._await(ticket, time.time())
                    return ticket
            choose = self._assigner.next_for if kind == REAL else self._assigner.any_for
            if (number := choose(rater)) is None:
                return None
            self._enrol(rater, ids)
            ticket = Ticket(
                id=secrets.token_urlsafe(12),
                rater=rater,
                question=number,
                photos=tuple(self.task.photos(self.plan.questions[number])),
                kind=kind,
                time=round(time.time(), 3),
            )
            append_to_journal(self._folder / ASKED, ticket.model_dump())
            self._note(ticket)
            return ticket

    def answer(self, ticket: Ticket, response: Response) -> Facts:
        """Save a ticket's first answer, and return what the rater's page is told."""
        question = self.question(ticket)
        fields = self.task.row(question, ticket.photos, response)
        with self._lock:
            if ticket.id not in self._answers:
                row = self._row(ticket, question, fields)
                append_to_journal(self._folder / (ANSWERS if ticket.kind == REAL else CHECKS), row)
                self._note_answer(ticket, row)
            stored = self._answers[ticket.id]
        if any(stored.get(name) != value for name, value in fields.items()):
            return {"first_stands": True}
        return {"feedback": self.task.feedback(question, fields)} if ticket.kind == PRACTICE else {}

    def _enrol(self, rater: str, ids: Mapping[str, str] | None) -> None:
        """Record a rater's arrival, which is also their consent, and any new ids of a platform."""
        if rater not in self.raters or (ids and ids != self.raters[rater]):
            row = {"rater": rater, "ids": dict(ids or {}), "consented": bool(self.protocol.consent)}
            append_to_journal(self._folder / RATERS, row | {"time": _now()})
            self.raters[rater] = row["ids"]

    def _row(self, ticket: Ticket, question: Question, fields: Facts) -> Facts:
        row: Facts = {"ticket": ticket.id, "rater": ticket.rater}
        row |= {"trials": question.trials, "trial": question.trial}
        if self.task.shows_captions:
            row |= {"method": question.method, "caption": question.caption}
            row |= {"pair": " | ".join(sorted(question.pair))}
        row |= fields | ({"kind": ticket.kind} if ticket.kind else {})
        if ticket.kind == CHECK:
            expected = self._check(ticket)[1].items()
            row["passed"] = all(_plain(fields[name]) == _plain(value) for name, value in expected)
        since = self._awaited.get(ticket.id, ticket.time)
        return row | {"seconds": round(time.time() - since, 2) if since else None, "time": _now()}

    def _check(self, ticket: Ticket) -> tuple[str, Facts]:
        question = self.plan.questions[ticket.question]
        return self.task.check(question, ticket.photos, seed_from(ticket.id))

    def _kind_due(self, rater: str) -> str:
        if self._done[rater, PRACTICE] < self.protocol.practice:
            return PRACTICE
        if (given := self._done[rater, CHECK]) >= self.protocol.checks:
            return REAL
        # Each check falls at a random place in its own stretch of the rater's questions.
        place = (given * self.quota + seed_from(rater, given) % self.quota) // self.protocol.checks
        return CHECK if self.done(rater) >= place else REAL

    def _note(self, ticket: Ticket) -> None:
        self.tickets[ticket.id] = ticket
        self._unanswered[ticket.rater].append(ticket)
        self.raters.setdefault(ticket.rater, {})
        if ticket.kind != CHECK:  # a check gives away nothing about its photos
            self._assigner.note(ticket.rater, ticket.question)
        self._await(ticket, ticket.time)

    def _await(self, ticket: Ticket, since: float) -> None:
        if ticket.id not in self._awaited:
            self._awaited[ticket.id] = since
            self._assigner.count(ticket.question, int(ticket.kind == REAL))

    def _note_answer(self, ticket: Ticket, row: Facts) -> None:
        self._await(ticket, 0)  # a late answer counts again
        del self._awaited[ticket.id]
        self._unanswered[ticket.rater].remove(ticket)
        self._answers[ticket.id] = row
        self._done[ticket.rater, ticket.kind] += 1

    def _release_abandoned(self) -> None:
        oldest = time.time() - 60 * self.protocol.abandon_after
        for ticket in [self.tickets[id_] for id_, since in self._awaited.items() if since < oldest]:
            del self._awaited[ticket.id]
            self._assigner.count(ticket.question, -int(ticket.kind == REAL))


def _plain(value: object) -> object:
    """Return a typed answer without its letter case and punctuation."""
    return words(value) or value if isinstance(value, str) else value


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
