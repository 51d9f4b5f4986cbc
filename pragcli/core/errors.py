"""The error that a user can mend, and helpers for wording it."""

from collections.abc import Iterable


class UserError(Exception):
    """A mistake in the input. Its message names the cause and, where it can, the cure."""


def format_list(names: Iterable[object], most: int = 5) -> str:
    """List the first few names, and count the rest."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def one_of(option: str, value: str, choices: Iterable[str]) -> str:
    """Return the choice that `value` names, in whatever letter case it was typed."""
    listed = list(choices)
    known = {choice.lower(): choice for choice in listed}
    if value in listed:
        return value
    if value.strip().lower() not in known:
        raise UserError(f"{option} must be one of {format_list(listed, 30)}, not '{value}'.")
    return known[value.strip().lower()]


def within(option: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise UserError(f"{option} must be between {low:,} and {high:,}, not {value:,}.")


def first_line(error: BaseException) -> str:
    """The gist of a library's error, for quoting inside our own message."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]
