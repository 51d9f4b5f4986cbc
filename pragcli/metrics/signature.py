"""Writes and reads the signature, which says how a score was measured."""

from collections.abc import Mapping

# These say which captions there were and how the errors were computed, not how they were judged.
_NOT_OF_JUDGING = ("pragcap", "unit", "speaker-tokenizer", "scored")


def join_signature(parts: Mapping[str, object]) -> str:
    """Return the parts as `name:value|name:value`, with the version last."""
    ordered = sorted(parts.items(), key=lambda part: part[0] == "pragcap")
    return "|".join(f"{name}:{value}" for name, value in ordered)


def signature_parts(signature: str) -> dict[str, str]:
    return dict(part.split(":", 1) for part in signature.split("|") if ":" in part)


def judging_parts(signature: str) -> dict[str, str]:
    """Return the parts in which two scores must agree to be compared."""
    return {k: v for k, v in signature_parts(signature).items() if k not in _NOT_OF_JUDGING}
