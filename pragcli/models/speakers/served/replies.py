"""A server's replies as they arrive."""

from typing import Any

from pydantic import (
    AliasPath,
    BaseModel,
    Field,
    FiniteFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from pragcli.core.reasoning import without_reasoning


class Token(BaseModel):
    token: str = ""
    logprob: FiniteFloat


class Logprobs(BaseModel):
    content: list[Token] | None = None


class Message(BaseModel):
    """What the model said. Of reasoning in a field of its own, only the fact is kept."""

    content: str | None = None
    refusal: str | None = None
    has_reasoning: bool = False

    @model_validator(mode="before")
    @classmethod
    def _note_reasoning(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and any(map(fields.get, ("reasoning", "reasoning_content"))):
            return fields | {"has_reasoning": True}
        return fields

    @field_validator("content", mode="before")
    @classmethod
    def _join_parts(cls, content: Any) -> Any:
        if not isinstance(content, list):
            return content
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))


class Reply(BaseModel):
    """One of a chat completion's choices, with what is known of its request."""

    message: Message = Field(default_factory=Message)
    finish_reason: str | None = None
    logprobs: Logprobs | None = None
    had_room: bool = False  # whether the limit left room for reasoning

    @field_validator("logprobs", mode="wrap")
    @classmethod
    def _do_without(cls, value: Any, validate: Any) -> Logprobs | None:
        try:
            return validate(value)
        except ValidationError:  # the text is of use without them
            return None

    @model_validator(mode="after")
    def _check_shape(self) -> "Reply":
        if "message" not in self.model_fields_set and not self.is_filtered:
            raise ValueError("only a filtered reply may lack its message")
        return self

    @property
    def is_cut(self) -> bool:
        return self.finish_reason == "length"

    @property
    def is_filtered(self) -> bool:
        return (self.finish_reason or "").startswith("content_filter")

    @property
    def is_whole(self) -> bool:
        """Whether the model said something, and came to its end."""
        return bool(self.message.content) and not (self.is_cut or self.is_filtered)

    @property
    def shows_reasoning(self) -> bool:
        """Whether it holds reasoning, or spent all its tokens on something that is not shown."""
        content = (self.message.content or "").strip()
        is_hidden = self.message.has_reasoning or (self.is_cut and not content)
        return is_hidden or without_reasoning(content) != content

    @property
    def answer(self) -> str:
        """The text that is known not to be reasoning."""
        # If the template opened the tag, a reply that is cut off while reasoning has no tag at all.
        if self.is_cut and self.had_room and not self.shows_reasoning:
            return ""
        return without_reasoning(self.message.content or "")


class Completion(BaseModel):
    choices: list[Reply] = Field(min_length=1)
    reasoning_tokens: int | None = Field(
        None, validation_alias=AliasPath("usage", "completion_tokens_details", "reasoning_tokens")
    )

    @model_validator(mode="after")
    def _note_hidden_reasoning(self) -> "Completion":
        for reply in self.choices:
            reply.message.has_reasoning |= bool(self.reasoning_tokens)
        return self
