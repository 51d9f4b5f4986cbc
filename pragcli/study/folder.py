"""Names the files in a study's folder, and reads those that several commands need."""

import secrets
from pathlib import Path

from pydantic import ValidationError

from pragcli.core.errors import UserError
from pragcli.core.files import read_json, write_bytes
from pragcli.items.workspace import plain_name
from pragcli.run.directory import refuse_newer
from pragcli.study.options import StudyOptions
from pragcli.study.questions import Plan

PLAN, OPTIONS, TOKEN = "plan.json", "options.json", "token"
KEPT_TEXTS = {"consent": "kept-consent.txt", "instructions": "kept-instructions.txt"}  # by option
RATERS, ASKED = "raters.jsonl", "asked.jsonl"
ANSWERS, CHECKS = "answers.jsonl", "checks.jsonl"  # the second has practice answers too


def study_folder(options: StudyOptions) -> Path:
    return options.run / "studies" / plain_name(options.name)


def has_begun(folder: Path) -> bool:
    return (folder / ASKED).exists()


def read_plan(folder: Path) -> Plan:
    refuse_newer(folder / PLAN, stored := read_json(folder / PLAN))
    try:
        return Plan.model_validate(stored)
    except ValidationError:
        raise UserError(f"{folder / PLAN} is damaged: it is not a study's plan.") from None


def stored_plan(folder: Path) -> Plan | None:
    """Return the study's plan, or None if the study is new."""
    return read_plan(folder) if has_begun(folder) or (folder / PLAN).exists() else None


def write_secret(path: Path, secret: str) -> None:
    """Write a file that only its owner can read."""
    write_bytes(path, secret.encode(), last_step=lambda whole: whole.chmod(0o600))


def stored_secret(path: Path) -> str:
    """Return the secret in a file, and make a random one if there is none."""
    if not path.exists():
        write_secret(path, secrets.token_hex(16))
    return path.read_text("utf-8")
