"""Defines the `build-issues` command."""

from collections.abc import Sequence
from pathlib import Path

from pragcli.core import limits
from pragcli.core.errors import UserError, one_of, within
from pragcli.items.workspace import Workspace
from pragcli.models.options import ModelOptions
from pragcli.run.directory import Facts
from pragcli.trials.issue_trials import collect_answers, store_issue_trials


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
    """Write val and test trials that steer a caption to an issue, such as the wings' colour.

    An issue is a question that divides the photos by their answers. The answers come from one of
    `table`, `vqa` and `questions`, or else from CUB's attributes.

    Args:
        run: The run directory. By default it is `PRAGCAP_RUN`, or else runs/default.
        table: A CSV or JSONL file with a row for each photo and a column for each issue.
        vqa: VQA 2.0's files of questions and of annotations.
        questions: Questions for a pretrained model to answer about each photo.
        only: The issues to keep. By default all are kept.
        side: The most photos in a trial that share the target's answer, and the most that don't.
        size: The most trials in a split.
        name: The name of the set of trials.
        models: Which model answers `questions`, and on which device.
        casting: The older name of `models`.
        seed: The seed of every random choice.
        force: Whether to replace finished work.

    Returns:
        The set's `name`, the `source` of the answers, and the numbers of `issues` and of `val` and
        `test` trials.

    Example:
        >>> pragcli.build_issues(run="runs/birds", only=["has_wing_color"])
    """
    within("--side", side, 1, limits.DISTRACTORS)
    within("--size", size, 1, limits.COUNT)
    if sum(map(bool, (table, vqa, questions))) > 1:
        raise UserError("Choose one of --table, --vqa and --question.")
    workspace = Workspace(run)
    model_options = models or casting or ModelOptions()
    answers, source, computed = collect_answers(
        workspace, table, vqa, questions, model_options, name, force
    )
    if only:
        answers = {i: answers[i] for i in (one_of("--only", issue, answers) for issue in only)}
    counts = store_issue_trials(
        workspace,
        answers,
        source=source,
        computed=computed,
        name=name,
        side=side,
        size=size,
        skip_no=bool(table),
        seed=seed,
        force=force,
    )
    return {"name": name, "source": source} | counts
