"""Defines the `build-justify` command."""

from pathlib import Path

from pragcli.core import limits
from pragcli.core.errors import UserError, within
from pragcli.items.workspace import Workspace
from pragcli.run.directory import Facts, command_line
from pragcli.study.answers import is_in_study
from pragcli.study.raters import excluded_raters
from pragcli.trials import justify
from pragcli.trials.justify_trials import choose_trials, store_trials


def build_justify(
    *,
    run: Path | str | None = None,
    references: Path | str | None = None,
    distractors: int = 1,
    one_by_one: bool = False,
    photos: int | None = None,
    name: str = "justify",
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Write val and test trials that ask why a photo shows its species and not a related one.

    Args:
        run: The run directory. By default it is `PRAGCAP_RUN`, or else runs/default.
        references: A table of human sentences, with the columns image, distractor and
            justification. Those of a study's excluded raters are left out. Without it, a listener
            picks proxies from each photo's captions.
        distractors: The most distractor species in a trial.
        one_by_one: Whether each of a photo's distractors gets a trial of its own.
        photos: The size of a random sample of the photos. By default all are used.
        name: The name of the set of trials.
        seed: The seed of every random choice.
        force: Whether to replace finished work.

    Returns:
        The set's `name`, the number of `families` of species, the kind of `references`, and the
        numbers of `val` and `test` trials.

    Example:
        >>> pragcli.build_justify(run="runs/birds", distractors=2)["test"]
    """
    within("--distractors", distractors, 1, limits.DISTRACTORS)
    within("--photos", photos, 1, limits.COUNT)
    workspace = Workspace(run)
    species = {item.label for item in workspace.split("train") if item.label and item.captions}
    if not species:
        raise UserError("Justification needs captioned photos with classes, as `prep-cub` gives.")
    file = Path(references or "")
    excluded = excluded_raters(file.parent) if is_in_study(file) else set()
    trials, options = choose_trials(workspace, species, references, distractors, seed, excluded)
    trials = justify.of_some_photos(trials, photos, seed)
    trials = justify.one_by_one(trials, workspace.items) if one_by_one else trials
    given = {"one_by_one": one_by_one, "photos": photos}
    options |= (given := {option: value for option, value in given.items() if value})
    kind = "given" if references else "proxy"
    flags = {"name": name, "references": references, "distractors": distractors, "seed": seed}
    command = command_line("build-justify", flags | given)
    counts = store_trials(workspace, command, name, trials, options, kind, force)
    return {"name": name, "families": len(justify.families(species)), "references": kind} | counts
