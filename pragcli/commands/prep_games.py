"""The `prep-*` commands for reference games without photos. Each brings its own trials."""

from pathlib import Path

from pragcli.core.errors import one_of
from pragcli.core.records import SPLITS
from pragcli.data.games import store_game
from pragcli.data.kinds import COLORS, ENTITIES, TEXTS
from pragcli.data.readers.colors import read_colors
from pragcli.data.readers.texts import read_text_files
from pragcli.data.readers.tuna import FOLDS, read_tuna
from pragcli.data.workspace import Workspace
from pragcli.models.presets import PRESETS
from pragcli.store.run import Facts


def prep_colors(
    file: Path | str,
    *,
    run: Path | str | None = None,
    tune: bool = False,
    preset: str = "small",
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Read Colors in Context, in English or Chinese. The authors' dev split is called val."""
    options = {"preset": one_of("--preset", preset, PRESETS), "seed": seed}
    items, trials, how = read_colors(Path(file), tune, seed)
    return store_game(
        Workspace(run), "prep-colors", COLORS, items, {"colors": trials}, how, options, force
    )


def prep_tuna(
    folder: Path | str, *, run: Path | str | None = None, seed: int = 0, force: bool = False
) -> Facts:
    """Read TUNA's singular trials into a set for each domain, and draw the folds."""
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
    """Read source texts. A file that has distractors gives a set of trials of its own name."""
    split = split and one_of("--split", split, SPLITS)
    items, sets = read_text_files(list(map(Path, files)), split, both_ways, seed)
    how = (
        f"all {split}" if split else f"a split column, or else half val and half test, seed {seed}"
    )
    options = {"preset": "small", "seed": seed}
    return store_game(Workspace(run), "prep-text", TEXTS, items, sets, how, options, force)
