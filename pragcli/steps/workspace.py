"""A run directory as the steps see it: its items, features and trials, checked and read once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pragcli.common import limits
from pragcli.common.errors import UserError, one_of, within
from pragcli.common.sequences import shuffled
from pragcli.store.features import FeatureCache
from pragcli.store.files import read_json
from pragcli.store.photos import Photo
from pragcli.store.records import SPLITS, Context, Item, Trial, read_records, write_records
from pragcli.store.run import Artifact, Facts, Recipe, Run

PHOTOS = "photos"  # the set that every run has: each photo alone, with its captions


@dataclass(frozen=True)
class TrialSet:
    name: str
    split: str
    artifact: Artifact
    trials: list[Trial]

    @property
    def references(self) -> str:
        """The kind of references: captions, proxy, or given in a file."""
        return str(self.artifact.facts.get("references", "captions"))

    @property
    def issues(self) -> dict[str, list[str]]:
        """Each issue of the set, with its answers."""
        return dict(self.artifact.facts.get("issues", {}))

    def sample(self, limit: int | None) -> list[Trial]:
        """A fixed random sample, since the first trials of a set are much alike."""
        within("--limit", limit, 1, limits.COUNT)
        chosen = sorted(shuffled(range(len(self.trials)), "limit")[:limit])
        return [self.trials[place] for place in chosen]


class Workspace:
    def __init__(self, run: Path | str | None) -> None:
        self.run = Run(run)

    @cached_property
    def data(self) -> Artifact:
        return self._prepared("data")

    @cached_property
    def encoding(self) -> Artifact:
        return self._prepared("features")

    @cached_property
    def items(self) -> dict[str, Item]:
        return {item.id: item for item in read_records(self.data.path / "items.jsonl", Item)}

    @cached_property
    def features(self) -> FeatureCache:
        return FeatureCache(self.encoding.path)

    @cached_property
    def photos(self) -> Path:
        return self.run.path / str(read_json(self.run.path / "photos.json")["folder"])

    @property
    def memos(self) -> Path:
        return self.run.path / "encoded"

    def photo(self, context: Context) -> Photo:
        item = self.items[context.item]
        return Photo(self.photos / item.image, item.box)

    def read(self, kind: str, ids: Sequence[str]) -> np.ndarray:
        return self.features.read(kind, ids)

    def split(self, name: str) -> list[Item]:
        return [item for item in self.items.values() if item.split == name]

    def trial_set(self, name: str | None, split: str | None) -> TrialSet:
        """Where the run has one set, no name is needed; the split is test if there is one."""
        sets = {
            (found.options["name"], found.options["split"]): found
            for found in self.run.all("trials")
        }
        names = sorted({known for known, _ in sets})
        if name is None and len(names) != 1:
            maker = "build-justify" if self.data.facts["classes"] else "mine-pairs"
            raise UserError(
                f"This run has several sets of trials. Choose one: --trials {'|'.join(names)}."
                if names
                else f"{self.run.path} has no trials yet. Run `pragcap {maker}` first."
            )
        name = one_of("--trials", name or names[0], [*names, PHOTOS])
        splits = [s for s in SPLITS if (self.split(s) if name == PHOTOS else (name, s) in sets)]
        split = one_of("--split", split or splits[-1], SPLITS)
        if split not in splits:
            cure = "" if name == PHOTOS else f" `pragcap mine-pairs --split {split}` makes pairs."
            raise UserError(f"'{name}' has no {split} split, only {', '.join(splits)}.{cure}")
        if name == PHOTOS:
            alone = [
                Trial(id=item.id, target=item.context, references=item.captions)
                for item in self.split(split)
            ]
            return TrialSet(name, split, self.data, alone)
        artifact = self.run.trusted(sets[name, split])
        return TrialSet(name, split, artifact, read_records(artifact.path / "trials.jsonl", Trial))

    def trials_recipe(
        self, command: str, name: str, split: str, options: Facts, needs: Sequence[Artifact] = ()
    ) -> Recipe:
        options = {"name": name, "split": split} | options
        return Recipe(f"trials/{plain_name(name)}.{split}", command, options, [self.data, *needs])

    def _prepared(self, name: str) -> Artifact:
        if (artifact := self.run.find(name)) is not None:
            return self.run.trusted(artifact)
        if "features" in self.run.unfinished():
            raise UserError(f"{self.run.path} is half prepared. Run its prep command again.")
        raise UserError(
            f"{self.run.path} holds no data yet. Run `pragcap prep-cub`, `prep-coco` or "
            "`prep-images` first, or name another run with --run."
        )


def write_trials(folder: Path, trials: Sequence[Trial], **facts: object) -> Facts:
    write_records(folder / "trials.jsonl", trials)
    return {"trials": len(trials), **facts}


def plain_name(name: str) -> str:
    """A name that the user chose, which becomes a folder's."""
    if not name or len(name) > 60 or not all(c.isalnum() or c in "-_" for c in name):
        raise UserError(f"--name takes up to 60 letters, digits, - and _, not '{name}'.")
    return name
