"""Reads each photo's answer to each issue from CUB's attributes, a table, or VQA 2.0."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pragcli.core.errors import UserError, first_line
from pragcli.core.progress import warn_left_out
from pragcli.core.records import Answers, Item
from pragcli.core.text import tidy, words
from pragcli.datasets.cub import CubFolder, species_name
from pragcli.photos.matching import ItemIndex
from pragcli.tables.headers import IMAGE_HEADERS
from pragcli.tables.reading import canonical_id, read_table

_GUESSING = 2  # CUB's certainties: not visible, guessing, probably, definitely
_NOT_GIVEN = ("", "n a", "na", "nan", "null")
_BINARY = dict.fromkeys(("1", "true", "yes"), "yes") | dict.fromkeys(("0", "false", "no"), "no")


def plain_answer(text: str) -> str:
    """Return an answer in one spelling, so that equal answers compare equal."""
    text = unicodedata.normalize("NFKC", text)
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[+-]?\d{1,15}([.,]\d+)?(e[+-]?\d\d?)?", text, re.IGNORECASE):
        is_grouped = re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text)  # 1,000 may not be 1
        return text if is_grouped else f"{float(text.replace(',', '.')) + 0:.15g}"
    # Signs tell answers apart, as in <5 and >5, or A+ and A-.
    before, after = re.match(r"([<>≤≥]|-(?=\d))?", text), re.search(r"(?<=\w)[+-]?$|$", text)
    said = " ".join(words(canonical_id(text)))
    return said and f"{before[0] if before else ''}{said}{after[0] if after else ''}"


def read_cub_attributes(cub: CubFolder, items: Sequence[Item]) -> tuple[Answers, str]:
    """Return each photo's attributes, or else its species' likeliest, and which it was."""
    if (listing := cub.beside("attributes.txt", "attributes/attributes.txt")) is None:
        raise UserError(f"There is no attributes.txt in or beside {cub.root}.")
    named = {int(id_): name.partition("::")[::2] for id_, name in cub.listing(listing).items()}
    answers: Answers = {issue: {} for issue, _ in named.values()}
    if (path := cub.root / "attributes/image_attribute_labels.txt").is_file():
        # Some rows have a stray sixth field, but their first four are right.
        rows = _numbers(path, usecols=range(4), dtype=int)
        for image, attribute, _, _ in rows[(rows[:, 2] == 1) & (rows[:, 3] > _GUESSING)].tolist():
            issue, value = named[attribute]
            answers[issue][str(image)] = answers[issue].get(str(image), frozenset()) | {value}
        return answers, "CUB's attributes, per photo"
    shares = _numbers(cub.root / "attributes/class_attribute_labels_continuous.txt")
    species = {species_name(name): int(n) - 1 for n, name in cub.listing("classes.txt").items()}
    for issue, answered in answers.items():
        values = {value: shares[:, n - 1] for n, (of, value) in named.items() if of == issue}
        likeliest = [list(values)[n] for n in np.argmax(list(values.values()), axis=0)]
        answered |= {item.id: frozenset([likeliest[species[str(item.label)]]]) for item in items}
    return answers, "CUB's attributes, per species"


def _numbers(path: Path, **options: object) -> np.ndarray:
    try:
        return np.loadtxt(path, ndmin=2, encoding="utf-8-sig", **options)  # type: ignore[call-overload]
    except (OSError, ValueError) as error:
        raise UserError(f"{path} can't be read: {first_line(error)}") from None


def read_answer_table(path: Path, items: Sequence[Item]) -> Answers:
    """Read a table with a column for each issue, or with columns photo, issue and answer."""
    long_form = {"issue": ("issue", "question"), "answer": ("answer", "value")}
    rows = read_table(path, {"image": IMAGE_HEADERS}, long_form)
    index, absent = ItemIndex(items, (row.text("image") for row in rows)), []
    answers: Answers = {}
    for row in rows:
        name = row.required("image")
        if (item := index.find(name, row.place)) is None:
            absent.append(name)
            continue
        columns = {tidy(c): c for c in row.cells if c and c != "image" and not c.startswith("_")}
        if long_form.keys() <= row.cells.keys():
            columns = {row.required("issue"): "answer"}
        for issue, column in columns.items():
            if row.text(column).startswith("#") and row.text(column).endswith(("!", "?")):
                raise UserError(f"{row.place}: '{issue}' holds the error {row.text(column)}")
            if (answer := plain_answer(row.text(column))) not in _NOT_GIVEN:
                answered = answers.setdefault(issue.lower(), {})
                answered[item.id] = answered.get(item.id, frozenset()) | {answer}
    warn_left_out(absent, f"rows of {path} that are for no photo of the run")
    return {issue: _as_yes_or_no(answers[issue]) for issue in sorted(answers)}


def _as_yes_or_no(answered: dict[str, frozenset[str]]) -> dict[str, frozenset[str]]:
    used = frozenset().union(*answered.values())
    meanings = {"1": "yes", "-1": "no"} if used == {"1", "-1"} else _BINARY
    if not used <= meanings.keys():
        return answered
    return {id_: frozenset(meanings[v] for v in values) for id_, values in answered.items()}


def read_vqa(questions: Path, annotations: Path) -> Answers:
    """Return, for each question, the answer that most people gave about each photo."""
    columns = {"id": ("question_id",), "question": ("question",)}
    question_texts = {
        canonical_id(row.required("id")): " ".join(words(row.required("question"))) + "?"
        for row in read_table(questions, columns, json_key="questions")
    }
    columns = {
        "id": ("question_id",),
        "image": ("image_id",),
        "answer": ("multiple_choice_answer",),
    }
    answers: Answers = {}
    for row in read_table(annotations, columns, json_key="annotations"):
        if (question := question_texts.get(canonical_id(row.required("id")))) is None:
            raise UserError(f"{row.place}: {questions} has no question {row.text('id')}.")
        answer = frozenset([plain_answer(row.text("answer"))])
        answers.setdefault(question, {})[canonical_id(row.required("image"))] = answer
    return answers
