"""Defines a study's questions, and chooses which one a rater gets next."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from pragcli.core.records import Record
from pragcli.core.sequences import seed_from

CHOICE, JUSTIFY = "choice", "justify"


class Question(Record):
    """Describes one thing to ask: which photo a caption means, or what sets a bird apart."""

    trials: str  # the set's name
    trial: str
    photos: tuple[str, ...]  # items; the target comes first
    method: str = ""
    caption: str = ""
    distractor: str = ""  # the species, in a justification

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
    needs: dict[str, str] = Field(default_factory=dict)  # the stamps of those captions


class Assigner:
    """Gives out the least asked questions first, and to each rater every method equally often."""

    def __init__(self, questions: Sequence[Question]) -> None:
        self._questions = questions
        self._pairs = [question.pair for question in questions]
        self._asked = [0] * len(questions)
        self._by_method: Counter[tuple[str, str]] = Counter()
        self._given: dict[str, list[int]] = {}

    @property
    def pairs(self) -> int:
        """Return how many questions one rater can be asked."""
        return len(set(self._pairs))

    def note(self, rater: str, number: int) -> None:
        """Record that the rater was given the question with that index."""
        self._asked[number] += 1
        self._by_method[self._condition(number)] += 1
        self._given.setdefault(rater, []).append(number)

    def next_for(self, rater: str) -> int | None:
        """Return the index of the rater's next question, or None if none is left."""
        given = self._given.get(rater, [])
        seen, mine = {self._pairs[n] for n in given}, Counter(map(self._condition, given))
        ranks = {
            number: (self._asked[number], mine[condition], self._by_method[condition])
            for number, pair in enumerate(self._pairs)
            if pair not in seen and (condition := self._condition(number))
        }
        first = min(ranks.values(), default=None)
        equals = [number for number, rank in ranks.items() if rank == first]
        return equals[seed_from(rater, len(given)) % len(equals)] if equals else None

    def _condition(self, number: int) -> tuple[str, str]:
        return self._questions[number].trials, self._questions[number].method
