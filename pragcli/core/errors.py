"""Defines the error that a user can fix, and helpers for wording it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

TABLE_SUFFIXES = (".jsonl", ".json", ".csv", ".tsv")


class UserError(Exception):
    """Reports a mistake in the input, with its cause and, where possible, how to fix it.

    The command line prints the message without a traceback.

    Args:
        *args: The message, as for any exception.

    Example:
        >>> try:
        ...     pragcli.prep_cub("no/such/folder")
        ... except pragcli.UserError as error:
        ...     print(error)
    """


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional package into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(
            f"This needs the package {error.name}, which is not installed. "
            f'In pragcap\'s folder, run: pip install ".[{extra}]"'
        ) from None


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether a GPU's memory is full, for which Apple's raise a plain `RuntimeError`."""
    # By name, so that torch need not be imported.
    return type(error).__name__ == "OutOfMemoryError" or "MPS backend out of memory" in str(error)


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
    """Raise `UserError` unless `value` is None or between `low` and `high` inclusive."""
    if value is not None and not low <= value <= high:
        raise UserError(f"{option} must be between {low:,} and {high:,}, not {value:,}.")


def output_suffix(path: Path, allowed: Iterable[str] = TABLE_SUFFIXES) -> str:
    """Return the suffix of `out`, which must be an allowed one. With none, it is the first."""
    listed = list(allowed)
    if (suffix := path.suffix.lower() or listed[0]) not in listed:
        raise UserError(f"`out` {path} can't be written as {suffix}. Use {' or '.join(listed)}.")
    return suffix


def first_line(error: BaseException) -> str:
    """Return the first line of a library's error, to quote in our own message."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]
