"""The `build-issues` command."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pragcli.core import limits
from pragcli.core.errors import UserError, one_of, within
from pragcli.core.progress import log
from pragcli.core.records import Answers
from pragcli.data.readers import answers as readers
from pragcli.data.readers.cub import CubFolder
from pragcli.data.trials.issues import issue_trials
from pragcli.data.workspace import Workspace, write_trials
from pragcli.experiment.captioning import ModelOptions
from pragcli.experiment.questions import ask
from pragcli.store.files import fingerprint
from pragcli.store.records import records_fingerprint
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
    casting: ModelOptions | None = None,
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Partition the val and test photos by their answers; with no source, by CUB's attributes."""
    within("--side", side, 1, limits.DISTRACTORS)
    within("--size", size, 1, limits.COUNT)
    if sum(map(bool, (table, vqa, questions))) > 1:
        raise UserError("Choose one of --table, --vqa and --question.")
    space = Workspace(run)
    items, held_out = list(space.items.values()), space.split("val") + space.split("test")
    if table:
        answers, source = readers.read_answer_table(Path(table), items), Path(table).name
    elif vqa:
        answers, source = readers.read_vqa(*map(Path, vqa)), "VQA"
    elif questions:
        casting = casting or ModelOptions()
        models, ids = casting.models(space), [item.id for item in held_out]
        answers = {question: ask(models, casting, question, ids) for question in questions}
        source = "a model's answers"
    elif space.data.manifest.command == "prep-cub":
        answers, source = readers.read_cub_attributes(CubFolder.find(space.photos.parent), items)
    else:
        raise UserError("Say where the issues come from: --table, --vqa or --question.")
    if only:
        answers = {i: answers[i] for i in (one_of("--only", issue, answers) for issue in only)}

    counts, made = {}, []
    issues: set[str] = set()
    for split in ("val", "test"):
        photos = {item.id: item for item in space.split(split)}
        trials = issue_trials(answers, photos, side, seed, size, skip_no=bool(table))
        asked = _listed(answers, {str(trial.issue) for trial in trials})
        content = fingerprint([asked, records_fingerprint(trials)])
        options = {"side": side, "size": size, "seed": seed, "answers": content}
        if trials:
            write = partial(write_trials, trials=trials, issues=asked, source=source)
            recipe = space.trials_recipe("build-issues", name, split, options)
            made.append(space.run.make(recipe, write, force))
        counts[split] = len(trials)
        issues |= asked.keys()
    if not issues:
        raise UserError("No issue has different answers for two photos of val, or two of test.")
    space.retire_trials(lambda old: old.options["name"] == name, made, force)
    if idle := len(answers) - len(issues):
        log.info("%d issues give no trial: they don't divide the photos, or weren't drawn.", idle)
    return {"name": name, "source": source, "issues": len(issues)} | counts


def _listed(answers: Answers, issues: set[str]) -> dict[str, list[str]]:
    return {issue: sorted(frozenset().union(*answers[issue].values())) for issue in sorted(issues)}
