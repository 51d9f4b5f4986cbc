"""The method, speaker and prompt that `describe` uses where the user names none."""

from collections.abc import Mapping
from typing import Any

from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.decoding import methods
from pragcli.decoding.method import Method
from pragcli.decoding.settings import setting_named
from pragcli.models.hub import HubModel
from pragcli.models.image_files import ImageFiles
from pragcli.models.loading import Models
from pragcli.models.presets import DEFAULT_SPEAKER, DESCRIBING_PROMPT, DESCRIBING_SPEAKER
from pragcli.models.speakers.pretrained.prompts import DEFAULT_PROMPT
from pragcli.models.speakers.served.address import is_url
from pragcli.models.speakers.served.messages import DEFAULT_INSTRUCTION

# Without these opening words, a small model answers in one word or ignores the question.
_ANSWER_OPENING = "In this photo,"


def usual_method(
    speaker: Any,
    listener: Any,
    question: str | None,
    flags: Mapping[str, Any],
    sets: Mapping[str, Any] | None,
) -> Method:
    """Return the default method, unless it can't read the settings or get its listener."""
    if is_url(speaker):
        return methods.DEFAULT_TO_DESCRIBE
    if question:
        return methods.DEFAULT_FOR_QUESTIONS
    given = {name for name, value in flags.items() if value is not None}
    given |= set(map(setting_named, sets or {}))
    searching, usual = methods.DEFAULT_GIVEN_BEAM_SETTINGS, methods.DEFAULT_TO_DESCRIBE
    if given & (searching.settings.keys() - usual.settings.keys()):
        return searching
    if speaker and listener is None and not _can_be_had(name := str(ImageFiles.kind.listener)):
        log.warning("The listener %s can't be loaded, so this uses %s.", name, searching.name)
        return searching
    return usual


def usual_speaker(method: Method, speaker: Any, question: str | None) -> Any:
    """Return the speaker. Only the default method and questions have the larger one."""
    if speaker not in (None, ""):
        return speaker
    is_default = method is methods.DEFAULT_TO_DESCRIBE
    return DESCRIBING_SPEAKER if is_default or question else DEFAULT_SPEAKER


def usual_prompt(method: Method, speaker: Any) -> str | None:
    """Return the prompt that was tuned for this method and speaker, if there is one."""
    is_tuned = method is methods.DEFAULT_TO_DESCRIBE and speaker == DESCRIBING_SPEAKER
    return DESCRIBING_PROMPT if is_tuned else None


def answering_prompt(models: Models, speaker: Any, question: str | None) -> str | None:
    """Return a prompt that has the speaker answer in a sentence, if it can be asked at all."""
    if not (question and models.is_pretrained(speaker)):
        return None
    if is_url(speaker) or _has_chat_template(models.hub(str(speaker), "--speaker")):
        return f"{question.replace('|', '/')} | {_ANSWER_OPENING}"
    return None


def prompt_for_facts(models: Models, speaker: Any, prompt: str | None) -> str:
    """Return the prompt before which a photo's known facts are stated."""
    if is_url(speaker):
        return prompt or DEFAULT_INSTRUCTION
    if models.is_pretrained(speaker) and _has_chat_template(models.hub(str(speaker), "--speaker")):
        return prompt or DEFAULT_PROMPT
    raise UserError("--columns needs a chat model as --speaker. Put {COLUMN} in --prompt instead.")


def _has_chat_template(hub: HubModel) -> bool:
    return any(hub.file(f"chat_template.{suffix}") for suffix in ("jinja", "json"))


def _can_be_had(name: str) -> bool:
    try:
        return bool(HubModel(name).identity)
    except UserError:
        return False
