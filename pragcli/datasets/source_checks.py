"""Reads each data set as its experiments do, so that `check-data` passes only what they take."""

from collections.abc import Callable
from pathlib import Path

from pragcli.core.errors import UserError
from pragcli.datasets.coco import read_coco
from pragcli.datasets.colors import read_colors
from pragcli.datasets.cub import CubFolder, read_cub
from pragcli.datasets.folder import read_folder
from pragcli.datasets.groups import read_groups
from pragcli.datasets.objects import read_objects, read_synonyms
from pragcli.datasets.regions import read_regions
from pragcli.datasets.texts import read_text_files
from pragcli.datasets.tuna import read_tuna


def _cub(data: Path) -> None:
    read_cub(CubFolder.find(data / "cub"), captions=None, crop=False, seed=0)


def _flickr8k(data: Path) -> None:
    read_coco(data / "flickr8k/dataset_flickr8k.json", data / "flickr8k/images")


def _coco(data: Path) -> None:
    folder = data / "coco"
    if not (splits := folder / "dataset_coco.json").exists():
        read_coco(folder / "annotations/captions_val2017.json", folder)
        return
    # The reader takes any part of COCO, but the experiment trains on one and tests on the other.
    items = read_coco(splits, folder)
    for part in ("train2014", "val2014"):
        if not any(part in item.image for item in items):
            raise UserError(f"{splits} also needs the photos {folder / part}, from COCO's site.")


def _regions(data: Path) -> None:
    read_regions(data / "coco/annotations/instances_val2017.json", None, data / "coco", min_side=0)


def _lookalikes(data: Path) -> None:
    read_groups(data / "photobook/groups.csv", read_folder(data / "photobook/images", None))
    read_synonyms(data / "chair/synonyms.txt")
    read_objects(data / "chair/objects.jsonl")


def _colors(data: Path) -> None:
    table = data / "colors/english.csv"
    read_colors(table if table.exists() else data / "colors/filteredCorpus.csv", tune=False, seed=0)


def _tuna(data: Path) -> None:
    read_tuna(data / "tuna", seed=0)


def _text(data: Path) -> None:
    files = [data / "text/paraphrases.jsonl", data / "text/news.jsonl"]
    read_text_files(files, split=None, both_ways=True, seed=0)


READ_AS_IN_EXPERIMENTS: dict[str, Callable[[Path], None]] = {
    "cub": _cub,
    "flickr8k": _flickr8k,
    "coco": _coco,
    "regions": _regions,
    "lookalikes": _lookalikes,
    "colors": _colors,
    "tuna": _tuna,
    "text": _text,
}
