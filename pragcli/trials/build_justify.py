"""Chooses justification trials, and stores them with their references."""

from collections.abc import Collection
from functools import cache, partial
from pathlib import Path

from pragcli.core.errors import UserError
from pragcli.core.progress import log
from pragcli.core.records import Trial
from pragcli.items.workspace import Workspace, write_trials
from pragcli.models.listeners.ngram import NgramListener
from pragcli.options.resolving import command
from pragcli.run.directory import Facts, command_line
from pragcli.run.records import records_fingerprint
from pragcli.study.answers import is_in_study
from pragcli.study.raters import excluded_raters
from pragcli.trials import justify
from pragcli.trials.options import BuildJustifyOptions


@command(BuildJustifyOptions)
def build_justify(options: BuildJustifyOptions) -> Facts:
    """Write val and test trials that ask why a photo shows its species and not a related one.

    Returns:
        The set's `name`, the number of `families` of species, the kind of `references`, and the
        numbers of `val` and `test` trials.

    Example:
        >>> pragcli.build_justify(run="runs/birds", distractors=2)["test"]
    """
    workspace = Workspace(options.run)
    species = {item.label for item in workspace.split("train") if item.label and item.captions}
    if not species:
        raise UserError("Justification needs captioned photos with classes, as `prep-cub` gives.")
    file = Path(options.references or "")
    excluded = excluded_raters(file.parent) if is_in_study(file) else set()
    trials, key = choose_trials(
        workspace, species, options.references, options.distractors, options.seed, excluded
    )
    trials = justify.of_some_photos(trials, options.photos, options.seed)
    trials = justify.one_by_one(trials, workspace.items) if options.one_by_one else trials
    given = {"one_by_one": options.one_by_one, "photos": options.photos}
    key |= (given := {option: value for option, value in given.items() if value})
    kind = "given" if options.references else "proxy"
    flags = {
        "name": options.name,
        "references": options.references,
        "distractors": options.distractors,
        "seed": options.seed,
    }
    remake = command_line("build-justify", flags | given)
    counts = store_trials(workspace, remake, options.name, trials, key, kind, options.force)
    return {
        "name": options.name,
        "families": len(justify.families(species)),
        "references": kind,
    } | counts


def choose_trials(
    workspace: Workspace,
    species: set[str],
    references: Path | str | None,
    distractors: int,
    seed: int,
    excluded_raters: Collection[str] = (),
) -> tuple[list[Trial], Facts]:
    """Return the trials, from a file or drawn within families, and the options that decide them."""
    options: Facts = {"distractors": distractors, "seed": seed}
    if references is None:
        held_out = workspace.split("val") + workspace.split("test")
        trials = justify.family_trials(held_out, species, distractors, seed)
    elif distractors > 1:
        raise UserError("`references` names each trial's one distractor; leave out `distractors`.")
    else:
        trials = justify.read_justifications(
            Path(references), list(workspace.items.values()), species, excluded_raters
        )
        options = {"references": records_fingerprint(trials)}
    if not trials:
        raise UserError(
            f"{references} has no sentence for a held-out photo."
            if references
            else "No trials: no held-out photo's species shares its last name with another."
        )
    return trials, options


def store_trials(
    workspace: Workspace,
    command: str,
    name: str,
    trials: list[Trial],
    options: Facts,
    kind: str,
    force: bool,
) -> dict[str, int]:
    """Write a set of trials for val and one for test, and return their sizes.

    `kind` is "given" if the trials have their references, or "proxy" to pick them from captions.
    """
    listener = cache(lambda: NgramListener(workspace.split("train")))

    def build(chosen: list[Trial], folder: Path) -> Facts:
        if kind == "proxy":
            chosen = justify.with_proxy_references(chosen, workspace.items, listener())
        return write_trials(folder, chosen, references=kind)

    counts, made = {}, []
    for split in ("val", "test"):
        chosen = [trial for trial in trials if workspace.items[trial.target.item].split == split]
        recipe = workspace.trials_recipe(command, name, split, options)
        if chosen:
            made.append(workspace.run.make(recipe, partial(build, chosen), force))
        else:
            log.warning("There are no %s trials.", split)
        counts[split] = len(chosen)
    workspace.retire_trials(lambda old: old.options["name"] == name, made, force)
    return counts
