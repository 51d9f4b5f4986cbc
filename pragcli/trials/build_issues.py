"""Defines the `build-issues` command."""

from pragcli.core.errors import one_of
from pragcli.items.workspace import Workspace
from pragcli.options.resolving import command
from pragcli.run.directory import Facts
from pragcli.trials.issue_trials import collect_answers, store_issue_trials
from pragcli.trials.options import BuildIssuesOptions


@command(BuildIssuesOptions)
def build_issues(options: BuildIssuesOptions) -> Facts:
    """Write val and test trials that steer a caption to an issue, such as the wings' colour.

    An issue is a question that divides the photos by their answers. The answers come from one of
    `table`, `vqa` and `questions`, or else from CUB's attributes.

    Returns:
        The set's `name`, the `source` of the answers, and the numbers of `issues` and of `val` and
        `test` trials.

    Example:
        >>> pragcli.build_issues(run="runs/birds", only=["has_wing_color"])
    """
    workspace = Workspace(options.run)
    answers, source, computed = collect_answers(workspace, options)
    if options.only:
        answers = {i: answers[i] for i in (one_of("`only`", one, answers) for one in options.only)}
    counts = store_issue_trials(workspace, answers, source, computed, options)
    return {"name": options.name, "source": source} | counts
