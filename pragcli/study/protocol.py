"""Keeps the options that a study remembers, and refuses changes that would bias it."""

from pathlib import Path

from pragcli.core import limits
from pragcli.core.errors import UserError, within
from pragcli.core.files import read_json, read_text, write_json, write_text
from pragcli.core.progress import log
from pragcli.run.directory import Facts
from pragcli.study.folder import KEPT_TEXTS, OPTIONS, has_begun, stored_plan, study_folder
from pragcli.study.migration import released_options
from pragcli.study.options import Protocol, StudyOptions

_PROLIFICS_RULE = (
    "In a study of five minutes or more, Prolific allows rejection only after two failed checks."
)


def read_protocol(folder: Path) -> Protocol:
    stored = read_json(path) if (path := folder / OPTIONS).exists() else released_options(folder)
    files = {name: folder / stored[name] for name in KEPT_TEXTS if stored.get(name)}
    return Protocol(**stored | files)


def save_protocol(folder: Path, protocol: Protocol) -> None:
    """Store the options with copies of their texts, so that the run can move."""
    stored = protocol.model_dump()
    for name, text in texts_of(protocol).items():
        write_text(folder / KEPT_TEXTS[name], text)
        stored[name] = KEPT_TEXTS[name]
    write_json(folder / OPTIONS, stored)


def remembered_options(options: StudyOptions) -> Facts:
    """Return the task and the protocol with which the study was last served, if it ever was."""
    if (plan := stored_plan(folder := study_folder(options))) is None:
        return {}
    protocol = read_protocol(folder)
    if has_begun(folder):  # a change of platform must not change who is excluded
        protocol = protocol.replace(allowed_failures=protocol.most_failures)
    return dict(protocol) | {"task": plan.task}


def texts_of(protocol: Protocol) -> dict[str, str]:
    """Return the consent and the instructions, where the study has them."""
    texts = {}
    for name in KEPT_TEXTS:
        if path := getattr(protocol, name):
            texts[name] = read_text(path).strip()
            within(f"The length of {path}", len(texts[name]), 1, limits.SOURCE_CHARACTERS)
    return texts


def check_protocol(folder: Path, protocol: Protocol) -> None:
    """Raise `UserError` if the rules can't work, or differ from those that the study began with."""
    rules = _fixed_rules(protocol)
    first_rules = _fixed_rules(read_protocol(folder)) if has_begun(folder) else rules
    if changed := rules.items() - first_rules.items():
        raise UserError(
            f"{folder} has begun, so its `{min(changed)[0]}` can't change. Leave that option out, "
            "or start another study with `name`."
        )
    if protocol.most_failures >= max(1, protocol.checks):
        raise UserError(
            f"{_PROLIFICS_RULE} Pass `checks` 2, or for a shorter study `allowed_failures` 0."
            if protocol.allowed_failures is None
            else "`allowed_failures` must be fewer than `checks`."
        )
    if protocol.platform and protocol.checks and not protocol.most_failures:
        log.warning("This study excludes a rater after one failed check. %s", _PROLIFICS_RULE)


def _fixed_rules(protocol: Protocol) -> Facts:
    """Return what can't change later, lest raters be treated differently or results set rules."""
    numbers = protocol.model_dump(include={"practice", "checks", "min_seconds"})
    return texts_of(protocol) | numbers | {"allowed_failures": protocol.most_failures}
