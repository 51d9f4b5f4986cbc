"""Stores a reference game that needs no image encoder: its items, features and trials."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pragcli.core.records import Item, Trial
from pragcli.core.sequences import batched
from pragcli.items.kinds import ItemKind
from pragcli.items.workspace import Workspace, store_items
from pragcli.run.directory import Facts, Recipe
from pragcli.run.features import SUFFIX, FeatureCache, write_chunk
from pragcli.run.records import records_fingerprint

_CHUNK_ITEMS = 4096


def store_game(
    workspace: Workspace,
    command: str,
    kind: ItemKind,
    items: Sequence[Item],
    sets: Mapping[str, Sequence[Trial]],
    how: str,
    options: Facts,
    force: bool,
) -> Facts:
    """Store the items, their features and their sets of trials, and return their counts.

    `how` says in words how the splits were made.
    """

    def write(folder: Path) -> Facts:
        assert kind.encode, f"{kind.name} need an image encoder"
        [(name, array)] = kind.encode(items).items()
        for number, chunk in enumerate(batched(items, _CHUNK_ITEMS)):
            rows = array[number * _CHUNK_ITEMS : (number + 1) * _CHUNK_ITEMS]
            dense = rows.toarray() if hasattr(rows, "toarray") else rows
            write_chunk(folder / f"{number:06d}{SUFFIX}", [i.id for i in chunk], {name: dense})
        return {"encoder": kind.encoder_name, "shapes": FeatureCache(folder).shapes}

    recipe = Recipe("features", command, {"items": records_fingerprint(items)})
    features, facts = workspace.run.make(recipe, write, force), {"kind": kind.name, "split": how}
    data = store_items(workspace.run, command, items, features, options, facts, force)
    return data.facts | workspace.store_trials(command, sets, kind.references, force)
