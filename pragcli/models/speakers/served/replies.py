"""A server's replies as they arrive, and the folder that keeps them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat, ValidationError, field_validator

from pragcli.store.files import write_text


class Token(BaseModel):
    token: str = ""
    logprob: FiniteFloat


class Logprobs(BaseModel):
    content: list[Token] | None = None


class Message(BaseModel):
    content: str | None = None

    @field_validator("content", mode="before")
    @classmethod
    def _join_parts(cls, content: Any) -> Any:
        if not isinstance(content, list):
            return content
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))


class Reply(BaseModel):
    """One of a chat completion's choices."""

    message: Message
    finish_reason: str | None = None
    logprobs: Logprobs | None = None

    @field_validator("logprobs", mode="wrap")
    @classmethod
    def _do_without(cls, value: Any, validate: Any) -> Logprobs | None:
        try:
            return validate(value)
        except ValidationError:  # the text is of use without them
            return None


class Completion(BaseModel):
    choices: list[Reply] = Field(min_length=1)


@dataclass(frozen=True)
class ReplyCache:
    """Keeps each reply in a file of its own, so that a crash loses only those under way."""

    folder: Path

    def get(self, key: str) -> Reply | None:
        """Return the reply, or None if it is missing or damaged."""
        try:
            return Reply.model_validate_json((self.folder / f"{key}.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def put(self, key: str, reply: Reply) -> None:
        write_text(self.folder / f"{key}.json", reply.model_dump_json())
