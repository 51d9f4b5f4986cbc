"""Names the files in a study's folder, and reads those that several commands need."""

import secrets
from pathlib import Path

from pydantic import ValidationError

from pragcli.core.errors import UserError, format_list
from pragcli.core.files import read_json, write_bytes
from pragcli.items.workspace import plain_name
from pragcli.run.directory import Run, refuse_newer
from pragcli.study.questions import Plan

PLAN, PROTOCOL = "plan.json", "protocol.json"
ADDRESS, TOKEN = "address.json", "token"
RATERS, ASKED = "raters.jsonl", "asked.jsonl"
ANSWERS, CHECKS = "answers.jsonl", "checks.jsonl"  # the second has practice answers too


def study_folder(run: Run, name: str) -> Path:
    return run.path / "studies" / plain_name(name)


def existing_study(run: Run, name: str, task: str | None = None) -> Path:
    """Return a study's folder, or raise `UserError` with the studies that there are."""
    if not ((folder := study_folder(run, name)) / PLAN).exists():
        known = format_list(plan.parent.name for plan in run.path.glob(f"studies/*/{PLAN}"))
        raise UserError(
            f"{run.path} has no study '{name}', but {known or 'none'}. Check `task` and `name`."
        )
    if task and (own := read_plan(folder).task) != task:
        raise UserError(f"The study '{name}' has the task {own}. Leave out `task` {task}.")
    return folder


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
