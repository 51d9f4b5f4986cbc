"""Collects the photos' answers to issues, and stores the trials that they give."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pragcli.core.devices import chosen_dtype
from pragcli.core.errors import UserError, one_of
from pragcli.core.files import fingerprint, write_json
from pragcli.core.progress import log
from pragcli.core.records import Answers, Trial
from pragcli.datasets.cub import CubFolder
from pragcli.items.workspace import ANSWERS, Workspace, write_trials
from pragcli.models.dtypes import dtype_options, in_dtype, recorded_dtype
from pragcli.models.loading import Models
from pragcli.options.resolving import command
from pragcli.run.directory import Facts
from pragcli.run.records import records_fingerprint
from pragcli.trials import answers as readers
from pragcli.trials.issues import issue_trials
from pragcli.trials.options import BuildIssuesOptions
from pragcli.trials.questions import ask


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


def collect_answers(
    workspace: Workspace, options: BuildIssuesOptions
) -> tuple[Answers, str, Facts]:
    """Return each photo's answer to each issue, their source in words, and what a recipe adds.

    Under `dtype` auto, a model answers in the type in which the stored trials `name` were made,
    unless `force` replaces them.
    """
    computed: Facts = {}
    items = list(workspace.items.values())
    if options.table:
        answers, source = readers.read_answer_table(options.table, items), options.table.name
    elif options.vqa:
        answers, source = readers.read_vqa(*options.vqa), "VQA"
    elif options.questions:
        models = Models.of(options, workspace, force=options.force)
        ids = [item.id for item in workspace.split("val") + workspace.split("test")]
        earlier = [
            old for old in workspace.run.all("trials") if old.options["name"] == options.name
        ]
        if earlier and not options.force and chosen_dtype(options.dtype) is None:
            models = in_dtype(models, recorded_dtype(earlier[-1]))
        answers = {each: ask(models, options, each, ids) for each in options.questions}
        source, computed = "a model's answers", dtype_options(models)
    elif workspace.data.manifest.command == "prep-cub":
        answers, source = readers.read_cub_attributes(
            CubFolder.find(workspace.photos.parent), items
        )
    else:
        raise UserError("Say where the issues come from: `table`, `vqa` or `questions`.")
    return answers, source, computed


def store_issue_trials(
    workspace: Workspace,
    answers: Answers,
    source: str,
    computed: Facts,
    options: BuildIssuesOptions,
) -> dict[str, int]:
    """Write a set of trials for val and one for test, and count the issues and the trials."""
    name, side, size, seed = options.name, options.side, options.size, options.seed
    counts, made = {}, []
    issues: set[str] = set()
    for split in ("val", "test"):
        photos = {item.id: item for item in workspace.split(split)}
        trials = issue_trials(answers, photos, side, seed, size, skip_no=bool(options.table))
        listed = _possible_answers(answers, {str(trial.issue) for trial in trials})
        content = fingerprint([listed, records_fingerprint(trials)])
        key = {"side": side, "size": size, "seed": seed, "answers": content} | computed
        if trials:
            write = partial(_write, trials=trials, answers=answers, issues=listed, source=source)
            recipe = workspace.trials_recipe("build-issues", name, split, key)
            made.append(workspace.run.make(recipe, write, options.force))
        counts[split] = len(trials)
        issues |= listed.keys()
    if not issues:
        raise UserError("No issue has different answers for two photos of val, or two of test.")
    workspace.retire_trials(lambda old: old.options["name"] == name, made, options.force)
    if unused := len(answers) - len(issues):
        log.info("%d issues give no trial: they don't divide the photos, or weren't drawn.", unused)
    return {"issues": len(issues)} | counts


def _write(folder: Path, trials: Sequence[Trial], answers: Answers, **facts: object) -> Facts:
    own = {trial.id: sorted(answers[str(trial.issue)][trial.target.item]) for trial in trials}
    write_json(folder / ANSWERS, own)
    return write_trials(folder, trials, **facts)


def _possible_answers(answers: Answers, issues: set[str]) -> dict[str, list[str]]:
    return {issue: sorted(frozenset().union(*answers[issue].values())) for issue in sorted(issues)}
