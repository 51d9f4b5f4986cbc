"""The records that every data set and every set of trials is turned into."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict

from pragcli.store.files import write_jsonl

SPLITS = ("train", "val", "test")

Box = tuple[float, float, float, float]  # x, y, width, height
Answers = dict[str, dict[str, frozenset[str]]]  # by issue and then item; some have several values


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Item(Record):
    """One photo of a data set, with what people said about it."""

    id: str
    split: str
    image: str  # relative to the data set's photo folder
    captions: tuple[str, ...] = ()
    label: str | None = None
    box: Box | None = None

    @property
    def context(self) -> "Context":
        return Context(self.id, self.label)


class Context(NamedTuple):
    """What a speaker is conditioned on: an item, and the class that it is said to show."""

    item: str
    label: str | None = None


class Trial(Record):
    id: str
    target: Context
    distractors: tuple[Context, ...] = ()
    mates: tuple[Context, ...] = ()  # others in the target's cell, under an issue
    issue: str | None = None
    references: tuple[str, ...] = ()

    @property
    def candidates(self) -> tuple[Context, ...]:
        """What a listener chooses among; the target comes first."""
        return (self.target, *self.distractors)

    @property
    def contrasts_classes(self) -> bool:
        """Whether the distractors are the target's own photo under other classes."""
        return bool(self.distractors) and all(d.item == self.target.item for d in self.distractors)


R = TypeVar("R", bound=Record)


def write_records(path: Path, records: Iterable[Record]) -> None:
    write_jsonl(path, (record.model_dump(exclude_defaults=True) for record in records))


def read_records(path: Path, kind: type[R]) -> list[R]:
    with path.open(encoding="utf-8") as lines:
        return [kind.model_validate_json(line) for line in lines]
