"""Holds how a study is run: what raters are told, how much they do, and who is excluded."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pragcli.core import limits
from pragcli.core.errors import UserError, one_of, within
from pragcli.core.files import read_json, read_text
from pragcli.core.progress import log
from pragcli.core.records import Record
from pragcli.study.folder import PROTOCOL, has_begun
from pragcli.study.migration import upgraded_protocol
from pragcli.study.platforms import PROLIFIC

# Changing these later would treat raters differently, or let the results choose the rules.
_FIXED = ("consent", "instructions", "practice", "checks", "allowed_failures", "min_seconds")
_PROLIFICS_RULE = (
    "In a study of five minutes or more, Prolific allows rejection only after two failed checks."
)


class Protocol(Record):
    """Has a field for each option of `study` that a study remembers."""

    consent: str = ""
    instructions: str = ""
    practice: int = 0
    checks: int = 0
    allowed_failures: int | None = None  # None leaves it to the platform
    min_seconds: float = 0
    quota: int | None = None
    abandon_after: float = 10  # minutes
    platform: str | None = None
    completion_code: str = ""
    completion_url: str = ""

    @property
    def most_failures(self) -> int:
        """How many checks a rater may fail. Prolific rejects nobody for one."""
        if self.allowed_failures is None:
            return int(self.platform == PROLIFIC and self.checks > 0)
        return self.allowed_failures

    @property
    def excludes(self) -> bool:
        """Whether there is any rule by which a rater can be excluded."""
        return bool(self.checks or self.min_seconds)


def checked_options(typed: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that were given, with the texts of their files, or raise `UserError`."""
    given = {name: value for name, value in typed.items() if value is not None}
    for name in given.keys() & {"consent", "instructions"}:
        given[name] = read_text(Path(typed[name])).strip()
        within(f"The length of {typed[name]}", len(given[name]), 1, limits.SOURCE_CHARACTERS)
    if given.get("platform"):
        given["platform"] = one_of("`platform`", given["platform"], [PROLIFIC])
    if given.get("completion_url"):
        require_web_address("`completion_url`", given["completion_url"])
    return given


def require_web_address(option: str, url: str) -> None:
    try:
        is_whole = (parts := urlsplit(url)).scheme in ("http", "https") and bool(parts.hostname)
    except ValueError:
        is_whole = False
    if not is_whole:
        raise UserError(f"{option} takes a whole address that begins with https://, not '{url}'.")


def read_protocol(folder: Path) -> Protocol:
    path = folder / PROTOCOL
    return Protocol(**upgraded_protocol(read_json(path))) if path.exists() else Protocol()


def changed_protocol(folder: Path, given: Mapping[str, Any]) -> Protocol:
    """Return the stored protocol with the given changes, which a study that has begun limits."""
    stored = read_protocol(folder)
    if has_begun(folder):  # a change of platform must not change who is excluded
        stored = stored.model_copy(update={"allowed_failures": stored.most_failures})
    protocol = Protocol(**stored.model_dump() | dict(given))
    changed = [name for name in _FIXED if getattr(protocol, name) != getattr(stored, name)]
    if changed and has_begun(folder):
        raise UserError(
            f"{folder} has begun, so its `{changed[0]}` can't change. Leave that option out, "
            "or start another study with `name`."
        )
    _check_failures(protocol)
    return protocol


def _check_failures(protocol: Protocol) -> None:
    if protocol.most_failures >= max(1, protocol.checks):
        raise UserError(
            f"{_PROLIFICS_RULE} Pass `checks` 2, or for a shorter study `allowed_failures` 0."
            if protocol.allowed_failures is None
            else "`allowed_failures` must be fewer than `checks`."
        )
    if protocol.platform == PROLIFIC and protocol.checks and not protocol.most_failures:
        log.warning("This study excludes a rater after one failed check. %s", _PROLIFICS_RULE)
