"""Defines the `prep-*` commands for reference games without photos, which bring their trials."""

from pathlib import Path

from pragcli.core.errors import one_of
from pragcli.core.records import SPLITS
from pragcli.datasets.colors import read_colors
from pragcli.datasets.games import store_game
from pragcli.datasets.texts import read_text_files
from pragcli.datasets.tuna import read_tuna
from pragcli.items.kinds import COLORS, ENTITIES, FOLDS, TEXTS
from pragcli.items.workspace import Workspace
from pragcli.models.presets import PRESETS
from pragcli.run.directory import Facts


def prep_colors(
    file: Path | str,
    *,
    run: Path | str | None = None,
    tune: bool = False,
    preset: str = "small",
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Read Colors in Context, in English or Chinese. The authors' dev split is called val.

    Args:
        file: The corpus as a CSV file.
        run: The run directory. By default it is `PRAGCAP_RUN`, or else runs/default.
        tune: Whether to use only the training games, with a fifth of them as val.
        preset: "small" for a laptop's CPU, or "paper" for the published settings.
        seed: The seed of every random choice.
        force: Whether to replace finished work.

    Returns:
        A summary with the number of `items` in each split, how the `split` was made, and the
        number of `trials` in each split of each set.

    Example:
        >>> pragcli.prep_colors("filteredCorpus.csv", run="runs/colors")["trials"]
    """
    options = {"preset": one_of("--preset", preset, PRESETS), "seed": seed}
    items, trials, how = read_colors(Path(file), tune, seed)
    return store_game(
        Workspace(run), "prep-colors", COLORS, items, {"colors": trials}, how, options, force
    )


def prep_tuna(
    folder: Path | str, *, run: Path | str | None = None, seed: int = 0, force: bool = False
) -> Facts:
    """Read TUNA's singular trials into a set for each domain, and draw the folds.

    Args:
        folder: The folder of TUNA's XML files. Its sub-folders are read too.
        run: The run directory. By default it is `PRAGCAP_RUN`, or else runs/default.
        seed: The seed of every random choice.
        force: Whether to replace finished work.

    Returns:
        A summary with the number of `items` in each split, how the `split` was made, and the
        number of `trials` in each split of each set.

    Example:
        >>> pragcli.prep_tuna("data/tuna", run="runs/tuna")["trials"]
    """
    items, sets = read_tuna(Path(folder), seed)
    how, options = f"{FOLDS} random folds with seed {seed}", {"preset": "small", "seed": seed}
    return store_game(Workspace(run), "prep-tuna", ENTITIES, items, sets, how, options, force)


def prep_text(
    *files: Path | str,
    run: Path | str | None = None,
    split: str | None = None,
    both_ways: bool = False,
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Read source texts. A file that has distractors gives a set of trials named after it.

    Args:
        *files: CSV or JSONL files with a source column, and optionally distractors and references.
        run: The run directory. By default it is `PRAGCAP_RUN`, or else runs/default.
        split: "train", "val" or "test" to put everything in that split.
        both_ways: Whether each distractor also becomes a target.
        seed: The seed of every random choice.
        force: Whether to replace finished work.

    Returns:
        A summary with the number of `items` in each split, how the `split` was made, and the
        number of `trials` in each split of each set.

    Example:
        >>> pragcli.prep_text("sentences.csv", both_ways=True, run="runs/translate")
    """
    split = split and one_of("--split", split, SPLITS)
    items, sets = read_text_files(list(map(Path, files)), split, both_ways, seed)
    how = (
        f"all {split}" if split else f"a split column, or else half val and half test, seed {seed}"
    )
    options = {"preset": "small", "seed": seed}
    return store_game(Workspace(run), "prep-text", TEXTS, items, sets, how, options, force)
