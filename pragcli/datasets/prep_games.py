"""Defines the `prep-*` commands for reference games without photos, which bring their trials."""

from pragcli.datasets.colors import read_colors
from pragcli.datasets.games import store_game
from pragcli.datasets.options import PrepColorsOptions, PrepTextOptions, PrepTunaOptions
from pragcli.datasets.texts import read_text_files
from pragcli.datasets.tuna import read_tuna
from pragcli.items.kinds import COLORS, ENTITIES, FOLDS, TEXTS
from pragcli.items.workspace import Workspace
from pragcli.options.resolving import command
from pragcli.run.directory import Facts


@command(PrepColorsOptions)
def prep_colors(options: PrepColorsOptions) -> Facts:
    """Read Colors in Context, in English or Chinese. The authors' dev split is called val.

    Returns:
        A summary with the number of `items` in each split, how the `split` was made, and the
        number of `trials` in each split of each set.

    Example:
        >>> pragcli.prep_colors("filteredCorpus.csv", run="runs/colors")["trials"]
    """
    key = {"preset": options.preset, "seed": options.seed}
    items, trials, how = read_colors(options.file, options.tune, options.seed)
    return store_game(
        Workspace(options.run),
        "prep-colors",
        COLORS,
        items,
        {"colors": trials},
        how,
        key,
        options.force,
    )


@command(PrepTunaOptions)
def prep_tuna(options: PrepTunaOptions) -> Facts:
    """Read TUNA's singular trials into a set for each domain, and draw the folds.

    Returns:
        A summary with the number of `items` in each split, how the `split` was made, and the
        number of `trials` in each split of each set.

    Example:
        >>> pragcli.prep_tuna("data/tuna", run="runs/tuna")["trials"]
    """
    items, sets = read_tuna(options.folder, options.seed)
    how, key = (
        f"{FOLDS} random folds with seed {options.seed}",
        {"preset": "small", "seed": options.seed},
    )
    return store_game(
        Workspace(options.run), "prep-tuna", ENTITIES, items, sets, how, key, options.force
    )


@command(PrepTextOptions)
def prep_text(options: PrepTextOptions) -> Facts:
    """Read source texts. A file that has distractors gives a set of trials named after it.

    Returns:
        A summary with the number of `items` in each split, how the `split` was made, and the
        number of `trials` in each split of each set.

    Example:
        >>> pragcli.prep_text("sentences.csv", both_ways=True, run="runs/translate")
    """
    items, sets = read_text_files(options.files, options.split, options.both_ways, options.seed)
    how = (
        f"all {options.split}"
        if options.split
        else f"a split column, or else half val and half test, seed {options.seed}"
    )
    key = {"preset": "small", "seed": options.seed}
    return store_game(
        Workspace(options.run), "prep-text", TEXTS, items, sets, how, key, options.force
    )
