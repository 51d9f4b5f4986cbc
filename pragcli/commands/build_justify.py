"""The `build-justify` command."""

from functools import cache, partial
from pathlib import Path

from pragcli.core import limits
from pragcli.core.errors import UserError, within
from pragcli.core.progress import log
from pragcli.core.records import Trial
from pragcli.data.trials import justify
from pragcli.data.workspace import Workspace, write_trials
from pragcli.models.listeners.ngram import NgramListener
from pragcli.store.records import records_fingerprint
from pragcli.store.run import Facts, command_line


def build_justify(
    *,
    run: Path | str | None = None,
    references: Path | str | None = None,
    distractors: int = 1,
    name: str = "justify",
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Write (photo, target species, distractor species) trials for val and test."""
    within("--distractors", distractors, 1, limits.DISTRACTORS)
    space = Workspace(run)
    species = {item.label for item in space.split("train") if item.label and item.captions}
    if not species:
        raise UserError("Justification needs captioned photos with classes, as `prep-cub` gives.")
    options: Facts = {"distractors": distractors, "seed": seed}
    if references is None:
        held_out = space.split("val") + space.split("test")
        trials = justify.family_trials(held_out, species, distractors, seed)
    elif distractors > 1:
        raise UserError("--references names each trial's one distractor; leave out --distractors.")
    else:
        trials = justify.read_justifications(Path(references), list(space.items.values()), species)
        options = {"references": records_fingerprint(trials)}
    if not trials:
        raise UserError(
            f"{references} has no sentence for a held-out photo."
            if references
            else "No trials: no held-out photo's species shares its last name with another."
        )

    kind = "given" if references else "proxy"
    listener = cache(lambda: NgramListener(space.split("train")))

    def build(chosen: list[Trial], folder: Path) -> Facts:
        if kind == "proxy":
            chosen = justify.with_proxy_references(chosen, space.items, listener())
        return write_trials(folder, chosen, references=kind)

    flags = {"name": name, "references": references, "distractors": distractors, "seed": seed}
    counts, made = {}, []
    for split in ("val", "test"):
        chosen = [trial for trial in trials if space.items[trial.target.item].split == split]
        recipe = space.trials_recipe(command_line("build-justify", flags), name, split, options)
        if chosen:
            made.append(space.run.make(recipe, partial(build, chosen), force))
        else:
            log.warning("There are no %s trials.", split)
        counts[split] = len(chosen)
    space.retire_trials(lambda old: old.options["name"] == name, made, force)
    return {"name": name, "families": len(justify.families(species)), "references": kind} | counts
