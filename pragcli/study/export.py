"""Turns a study's answers into rows that other runs can read."""

import hmac
from pathlib import Path

from pragcli.core.errors import UserError
from pragcli.items.workspace import Workspace
from pragcli.run.directory import Facts
from pragcli.study.folder import ANSWERS, stored_secret
from pragcli.study.raters import answers_with_exclusions


def answer_rows(workspace: Workspace, folder: Path, pseudonyms: bool) -> list[Facts]:
    """Return the answers, without those that a rater marked as too hard."""
    if not (rows := [r for r in answers_with_exclusions(folder) if not r.pop("too_hard", False)]):
        raise UserError(f"There are no answers to export in {folder / ANSWERS}.")
    # Without a secret key, anyone could test a guess at an id. One key serves a run's studies.
    key = stored_secret(folder.parent / "pseudonym.key").encode() if pseudonyms else b""
    for row in rows:
        if item := workspace.items.get(row.get("image", "")):
            # A file's name holds in any other run.
            row |= {"image": item.image or item.id, "target": item.label}
        if pseudonyms:
            row["rater"] = "rater-" + hmac.digest(key, row["rater"].encode(), "sha256").hex()[:12]
    return rows
