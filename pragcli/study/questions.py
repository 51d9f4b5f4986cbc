"""Defines a study's questions, and chooses which one a rater gets next."""

import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import Field

from pragcli.core.records import Record
from pragcli.core.sequences import seed_from


class Question(Record):
    """Describes one thing to ask, such as which photo a caption means."""

    trials: str  # the set's name
    trial: str
    photos: tuple[str, ...]  # items; the target comes first
    method: str = ""
    caption: str = ""
    distractor: str = ""  # the species, in a justification
    asks: str = ""  # the question that a caption should answer
    options: tuple[str, ...] = ()  # its possible answers, unless the rater types one
    right_options: tuple[str, ...] = ()  # the photo's own, where they are known

    @property
    def pair(self) -> frozenset[str]:
        """Return the photos that a rater may see together only once, whichever is the target."""
        return frozenset((self.photos[0], self.distractor) if self.distractor else self.photos)


class Plan(Record):
    """Lists a study's questions and the captions that they came from."""

    format: int = 1
    task: str
    questions: tuple[Question, ...]
    sources: dict[str, Any] = Field(default_factory=dict)  # the captions' speakers and settings
    needs: dict[str, str] = Field(default_factory=dict)  # the fingerprints of those captions
    is_chosen: bool = False  # whether the user named files or trials, or took all of the run's

    def arm(self, method: str, trials: str) -> str:
        """Return the name of one method's questions on one set of trials."""
        return f"{method or self.task} on {trials}"

    def arms(self) -> Counter[str]:
        """Return how many questions each arm has."""
        return Counter(self.arm(question.method, question.trials) for question in self.questions)


class Assigner:
    """Gives out the least asked questions first, and to each rater every method equally often."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self._questions = questions
        self._pairs = [question.pair for question in questions]
        self._asked = [0] * len(questions)
        self._by_method: Counter[tuple[str, str]] = Counter()
        self._given: dict[str, list[int]] = {}
        self.offer(range(len(questions)))

    def note(self, rater: str, number: int) -> None:
        """Record that the rater has seen the question with that index."""
        self._given.setdefault(rater, []).append(number)

    def count(self, number: int, change: int) -> None:
        """Record that one more answer to a question is expected, or with -1 one fewer."""
        self._asked[number] += change
        self._by_method[self._condition(number)] += change

    def offer(self, numbers: Iterable[int]) -> None:
        """Give out only the questions with these indices, until the next call."""
        self.offered = {number: self._pairs[number] for number in numbers}
        self.pairs = len(set(self.offered.values()))  # how many questions one rater can be asked

    def next_for(self, rater: str) -> int | None:
        """Return the index of the rater's next question, or None if none is left."""
        mine = Counter(map(self._condition, self._given.get(rater, ())))
        ranks = {}
        for number in self._unseen(rater):
            condition = self._condition(number)
            ranks[number] = self._asked[number], mine[condition], self._by_method[condition]
        first = min(ranks.values(), default=None)
        equals = [number for number, rank in ranks.items() if rank == first]
        return equals[seed_from(rater, mine.total()) % len(equals)] if equals else None

    def any_for(self, rater: str) -> int | None:
        """Return a random question that the rater has not met, for practice or a check."""
        numbers = self._unseen(rater)
        return secrets.choice(numbers) if numbers else None

    def _unseen(self, rater: str) -> list[int]:
        seen = {self._pairs[number] for number in self._given.get(rater, ())}
        return [number for number, pair in self.offered.items() if pair not in seen]

    def _condition(self, number: int) -> tuple[str, str]:
        return self._questions[number].trials, self._questions[number].method
