"""Putting a question to a pretrained model, to partition photos by its answers."""

from collections.abc import Sequence

from pragcli.common.errors import UserError
from pragcli.common.hub import HubModel
from pragcli.common.progress import progress
from pragcli.common.sequences import batched
from pragcli.datasets.answers import plain_answer
from pragcli.decoding.methods import Players, decode
from pragcli.decoding.settings import Settings
from pragcli.steps.captioning import Casting
from pragcli.steps.models import Models
from pragcli.steps.presets import DEFAULT_SPEAKER
from pragcli.store.records import Context, Trial

_ANSWERING = Settings("literal", beam=1, max_length=6)
_PHOTOS_AT_ONCE = 16


def ask(
    models: Models, casting: Casting, question: str, ids: Sequence[str]
) -> dict[str, frozenset[str]]:
    if not question.strip():
        raise UserError("--question is empty.")
    # A speaker trained in a run takes no questions, so the default model answers for it.
    name = casting.speaker if HubModel.could_be(casting.speaker or "") else DEFAULT_SPEAKER
    players = Players(models.speaker(name, f"{question} Answer in one word.").model)
    chunks = batched(ids, casting.batch_size or _PHOTOS_AT_ONCE)
    answers: dict[str, frozenset[str]] = {}
    for chunk in progress(chunks, "Asking", len(chunks)):
        trials = [Trial(id=id_, target=Context(id_)) for id_ in chunk]
        [said] = decode(players, trials, [_ANSWERING], casting.batch_size)
        answers |= {i: frozenset([plain_answer(c.text)]) for i, c in zip(chunk, said, strict=True)}
    return answers
