"""Turns a study's answers into rows that other runs can read."""

from pragcli.core.errors import UserError
from pragcli.data.workspace import Workspace, plain_name
from pragcli.store.journal import read_journal
from pragcli.store.run import Facts
from pragcli.study.responses import ANSWERS


def answer_rows(workspace: Workspace, name: str) -> list[Facts]:
    """Return the answers, without those that a rater marked as too hard."""
    path = workspace.run.path / "studies" / plain_name(name) / ANSWERS
    if not (rows := [row for row in read_journal(path) if not row.pop("too_hard", False)]):
        raise UserError(f"There are no answers to export in {path}. Check --task and --name.")
    for row in rows:
        if item := workspace.items.get(
            row.get("image", "")
        ):  # a file's name holds in any other run
            row |= {"image": item.image, "target": item.label}
    return rows
