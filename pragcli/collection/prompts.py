"""The prompt that `describe` uses where the user names none."""

from typing import Any

from pragcli.core.errors import UserError
from pragcli.decoding.method import Method
from pragcli.decoding.methods import prompted
from pragcli.models.hub import HubModel
from pragcli.models.loading import Models
from pragcli.models.presets import DESCRIBING_PROMPT, DESCRIBING_SPEAKER
from pragcli.models.speakers.pretrained.prompts import DEFAULT_PROMPT
from pragcli.models.speakers.served.address import is_url
from pragcli.models.speakers.served.messages import DEFAULT_INSTRUCTION

# Without these opening words, a small model answers in one word or ignores the question.
_ANSWER_OPENING = "In this photo,"


def tuned_prompt(speaker: Any, method: Method) -> str | None:
    """Return the prompt that was tuned for this speaker, unless the method is itself a prompt."""
    return DESCRIBING_PROMPT if speaker == DESCRIBING_SPEAKER and method is not prompted else None


def answering_prompt(models: Models, speaker: Any, question: str | None) -> str | None:
    """Return a prompt that has the speaker answer in a sentence, if it can be asked at all."""
    if not (question and models.is_pretrained(speaker)):
        return None
    if is_url(speaker) or _has_chat_template(models.hub(str(speaker), "`speaker`")):
        return f"{question.replace('|', '/')} | {_ANSWER_OPENING}"
    return None


def prompt_for_facts(models: Models, speaker: Any, prompt: str | None) -> str:
    """Return the prompt before which a photo's known facts are stated."""
    if is_url(speaker):
        return prompt or DEFAULT_INSTRUCTION
    if models.is_pretrained(speaker) and _has_chat_template(models.hub(str(speaker), "`speaker`")):
        return prompt or DEFAULT_PROMPT
    raise UserError("`columns` needs a chat model as `speaker`. Put {COLUMN} in `prompt` instead.")


def _has_chat_template(hub: HubModel) -> bool:
    return any(hub.file(f"chat_template.{suffix}") for suffix in ("jinja", "json"))
