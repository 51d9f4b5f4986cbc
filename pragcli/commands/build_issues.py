"""The `build-issues` command."""

from collections.abc import Sequence
from pathlib import Path

from pragcli.core import limits
from pragcli.core.errors import UserError, one_of, within
from pragcli.data.workspace import Workspace
from pragcli.experiment.captioning import ModelOptions
from pragcli.experiment.issue_trials import collect_answers, store_issue_trials
from pragcli.store.run import Facts


def build_issues(
    *,
    run: Path | str | None = None,
    table: Path | str | None = None,
    vqa: tuple[Path | str, Path | str] | None = None,
    questions: Sequence[str] = (),
    only: Sequence[str] = (),
    side: int = 40,
    size: int = 1000,
    name: str = "issues",
    models: ModelOptions | None = None,
    casting: ModelOptions | None = None,
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Partition the val and test photos by their answers; with no source, by CUB's attributes."""
    within("--side", side, 1, limits.DISTRACTORS)
    within("--size", size, 1, limits.COUNT)
    if sum(map(bool, (table, vqa, questions))) > 1:
        raise UserError("Choose one of --table, --vqa and --question.")
    workspace = Workspace(run)
    model_options = models or casting or ModelOptions()
    answers, source = collect_answers(workspace, table, vqa, questions, model_options)
    if only:
        answers = {i: answers[i] for i in (one_of("--only", issue, answers) for issue in only)}
    counts = store_issue_trials(
        workspace,
        answers,
        source=source,
        name=name,
        side=side,
        size=size,
        skip_no=bool(table),
        seed=seed,
        force=force,
    )
    return {"name": name, "source": source} | counts
