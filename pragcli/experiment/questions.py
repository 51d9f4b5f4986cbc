"""Putting a question to a pretrained model, to partition photos by its answers."""

from collections.abc import Sequence

from pragcli.core.errors import UserError
from pragcli.core.progress import progress
from pragcli.core.records import Context, Trial
from pragcli.core.sequences import batched
from pragcli.data.readers.answers import plain_answer
from pragcli.decoding.decoder import DecodingModels, decode
from pragcli.decoding.settings import Settings
from pragcli.experiment.captioning import ModelOptions
from pragcli.models.hub import HubModel
from pragcli.models.loading import Models
from pragcli.models.presets import DEFAULT_SPEAKER

_ANSWERING = Settings("literal", beam=1, max_length=6)
_PHOTOS_AT_ONCE = 16


def ask(
    models: Models, casting: ModelOptions, question: str, ids: Sequence[str]
) -> dict[str, frozenset[str]]:
    if not question.strip():
        raise UserError("--question is empty.")
    # A speaker trained in a run takes no questions, so the default model answers for it.
    name = casting.speaker if HubModel.could_be(casting.speaker or "") else DEFAULT_SPEAKER
    answerer = DecodingModels(models.speaker(name, f"{question} Answer in one word.").model)
    chunks = batched(ids, casting.batch_size or _PHOTOS_AT_ONCE)
    answers: dict[str, frozenset[str]] = {}
    for chunk in progress(chunks, "Asking", len(chunks)):
        trials = [Trial(id=id_, target=Context(id_)) for id_ in chunk]
        [said] = decode(answerer, trials, [_ANSWERING], casting.batch_size)
        answers |= {i: frozenset([plain_answer(c.text)]) for i, c in zip(chunk, said, strict=True)}
    return answers
