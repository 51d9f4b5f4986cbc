"""Defines the `build-justify` command."""

from pathlib import Path

from pragcli.core.errors import UserError
from pragcli.items.workspace import Workspace
from pragcli.options.resolving import command
from pragcli.run.directory import Facts, command_line
from pragcli.study.answers import is_in_study
from pragcli.study.raters import excluded_raters
from pragcli.trials import justify
from pragcli.trials.justify_trials import choose_trials, store_trials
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
