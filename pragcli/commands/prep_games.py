"""The `prep-*` commands for reference games without photos. Each brings its own trials."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pragcli.core.errors import UserError, one_of
from pragcli.core.records import SPLITS, Item, Trial
from pragcli.core.sequences import batched
from pragcli.data.readers.colors import read_colors
from pragcli.data.readers.texts import read_texts
from pragcli.data.readers.tuna import FOLDS, read_tuna
from pragcli.data.workspace import EACH_ALONE, Workspace, store_items
from pragcli.models.encoders import symbols
from pragcli.models.presets import PRESETS
from pragcli.store.features import SUFFIX, FeatureCache, write_chunk
from pragcli.store.records import records_fingerprint
from pragcli.store.run import Facts, Recipe

_CHUNK_ITEMS = 4096

Encode = Callable[[Sequence[Item]], dict[str, Any]]

# For each kind of item: its command, its features, and the name of its references.
_KINDS: dict[str, tuple[str, Encode, str]] = {
    "colors": ("prep-colors", symbols.color_features, "messages"),
    "entities": ("prep-tuna", symbols.attribute_features, "attributes"),
    "texts": ("prep-text", symbols.text_features, "sentences"),
}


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
    return _store(Workspace(run), "colors", items, {"colors": trials}, how, options, force)


def prep_tuna(
    folder: Path | str, *, run: Path | str | None = None, seed: int = 0, force: bool = False
) -> Facts:
    """Read TUNA's singular trials into a set for each domain, and draw the folds."""
    items, sets = read_tuna(Path(folder), seed)
    how, options = f"{FOLDS} random folds with seed {seed}", {"preset": "small", "seed": seed}
    return _store(Workspace(run), "entities", items, sets, how, options, force)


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
    items: list[Item] = []
    sets: dict[str, list[Trial]] = {}
    for path in map(Path, files):
        name = "".join(c if c.isalnum() else "-" for c in path.stem[:60])
        if name in (*sets, EACH_ALONE):
            raise UserError(f"The name '{name}' is taken. Rename {path}.")
        read, sets[name] = read_texts(path, name, split, both_ways, seed)
        items += read
    if not items:
        raise UserError("There is no source to read.")
    how = (
        f"all {split}" if split else f"a split column, or else half val and half test, seed {seed}"
    )
    options = {"preset": "small", "seed": seed}
    return _store(Workspace(run), "texts", items, sets, how, options, force)


def _store(
    space: Workspace,
    kind: str,
    items: Sequence[Item],
    sets: Mapping[str, Sequence[Trial]],
    how: str,
    options: Facts,
    force: bool,
) -> Facts:
    command, encode, references = _KINDS[kind]

    def write(folder: Path) -> Facts:
        [(name, array)] = encode(items).items()
        for number, chunk in enumerate(batched(items, _CHUNK_ITEMS)):
            rows = array[number * _CHUNK_ITEMS : (number + 1) * _CHUNK_ITEMS]
            dense = rows.toarray() if hasattr(rows, "toarray") else rows
            write_chunk(folder / f"{number:06d}{SUFFIX}", [i.id for i in chunk], {name: dense})
        return {
            "encoder": "TF-IDF" if kind == "texts" else "values",
            "shapes": FeatureCache(folder).shapes,
        }

    recipe = Recipe("features", command, {"items": records_fingerprint(items)})
    features, facts = space.run.make(recipe, write, force), {"kind": kind, "split": how}
    data = store_items(space.run, command, items, features, options, facts, force)
    return data.facts | space.store_trials(command, sets, references, force)
