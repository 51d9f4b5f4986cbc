"""Stores who was asked what, and their answers. Each is on disk before the server replies."""

import secrets
import threading
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pragcli.core.errors import UserError
from pragcli.core.records import Record
from pragcli.core.sequences import shuffled
from pragcli.core.text import tidy
from pragcli.store.journal import append_to_journal, read_journal
from pragcli.study.questions import CHOICE, Assigner, Plan, Question

PLAN, ASKED, ANSWERS = "plan.json", "asked.jsonl", "answers.jsonl"


class Ticket(Record):
    """Records one question put to one rater. The page learns only its id."""

    id: str
    rater: str
    question: int
    photos: tuple[str, ...]  # in the order shown


class ResponseStore:
    """Hands out questions and saves answers, from any of the server's threads."""

    def __init__(self, folder: Path, plan: Plan, quota: int | None) -> None:
        self.plan, self._folder, self._lock = plan, folder, threading.Lock()
        self._assigner = Assigner(plan.questions)
        self.quota = min(quota or self._assigner.pairs, self._assigner.pairs)
        self.tickets: dict[str, Ticket] = {}
        self._latest: dict[str, Ticket] = {}
        for row in read_journal(folder / ASKED):
            self._note(Ticket(**row))
        self._answered = {row["ticket"]: row["rater"] for row in read_journal(folder / ANSWERS)}
        self.done = Counter(self._answered.values())

    def question(self, ticket: Ticket) -> Question:
        return self.plan.questions[ticket.question]

    def ask(self, rater: str) -> Ticket | None:
        """Return the rater's unanswered question, or else a new one, or None if they are done."""
        with self._lock:
            if (latest := self._latest.get(rater)) and latest.id not in self._answered:
                return latest
            if self.done[rater] >= self.quota or (number := self._assigner.next_for(rater)) is None:
                return None
            id_, photos = secrets.token_urlsafe(12), self.plan.questions[number].photos
            if self.plan.task == CHOICE:
                photos = tuple(shuffled(photos, secrets.token_hex()))
            ticket = Ticket(id=id_, rater=rater, question=number, photos=photos)
            append_to_journal(self._folder / ASKED, ticket.model_dump())
            self._note(ticket)
            return ticket

    def answer(self, ticket: Ticket, choice: int | None, text: str, too_hard: bool) -> None:
        """Save an answer. Only a ticket's first answer counts, so resending changes nothing."""
        question = self.question(ticket)
        row: dict[str, Any] = {"ticket": ticket.id, "rater": ticket.rater}
        row |= {"trials": question.trials, "trial": question.trial}
        if self.plan.task == CHOICE:
            if choice is None or not 0 <= choice < len(ticket.photos):
                raise UserError("Pick one of the photos.")
            row |= {"method": question.method, "caption": question.caption}
            row |= {"shown": ticket.photos, "picked": ticket.photos[choice]}
            row |= {"correct": ticket.photos[choice] == question.photos[0]}
        elif too_hard or tidy(text):
            row |= {"image": question.photos[0], "distractor": question.distractor}
            row |= {"justification": "" if too_hard else tidy(text), "too_hard": too_hard}
        else:
            raise UserError("Write a sentence, or say that the birds are too hard to tell apart.")
        with self._lock:
            if ticket.id not in self._answered:
                row["time"] = datetime.now(UTC).isoformat(timespec="seconds")
                append_to_journal(self._folder / ANSWERS, row)
                self._answered[ticket.id] = ticket.rater
                self.done[ticket.rater] += 1

    def _note(self, ticket: Ticket) -> None:
        self.tickets[ticket.id] = self._latest[ticket.rater] = ticket
        self._assigner.note(ticket.rater, ticket.question)
