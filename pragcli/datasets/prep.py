"""Defines the `prep-*` commands that read photos into a run and cache their features."""

from pathlib import Path

from pragcli.core import limits
from pragcli.core.errors import UserError, within
from pragcli.core.splits import (
    assign_splits,
    assign_splits_by_group,
    assign_splits_by_photo,
)
from pragcli.datasets.coco import read_coco
from pragcli.datasets.cub import CubFolder, read_cub
from pragcli.datasets.folder import read_folder
from pragcli.datasets.group_trials import group_trials
from pragcli.datasets.groups import read_groups
from pragcli.datasets.photo_features import EncoderOptions, PhotoDataset, store_photos
from pragcli.datasets.region_trials import region_trials
from pragcli.datasets.regions import read_regions
from pragcli.items.kinds import PHOTOS, REGIONS
from pragcli.items.workspace import Workspace
from pragcli.run.directory import Facts, Run

_GROUP_DISTRACTORS = 3


def prep_cub(
    folder: Path | str,
    *,
    run: Path | str | None = None,
    captions: Path | str | None = None,
    crop: bool = False,
    encoding: EncoderOptions | None = None,
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Read CUB, hold out about 15 photos of each species, and cache the features.

    Args:
        folder: CUB_200_2011, or the folder that holds it.
        run: The run directory. By default it is `PRAGCAP_RUN`, or else runs/default.
        captions: The folder of captions, if it is not text_c10 or text in or beside CUB.
        crop: Whether to crop each photo to its bird's box.
        encoding: How photos are turned into features.
        seed: The seed of every random choice.
        force: Whether to replace finished work.

    Returns:
        A summary with the number of `items` in each split, the numbers of `captions` and
        `classes`, the `skipped` photos, the `encoder`, and the features' `shapes`.

    Example:
        >>> pragcli.prep_cub("data/cub", run="runs/birds")["items"]
    """
    cub = CubFolder.find(Path(folder))
    items = read_cub(cub, Path(captions) if captions else None, crop, seed)
    source = PhotoDataset(
        "prep-cub", "CUB, about 15 official test photos a species held out", cub.photos
    )
    return store_photos(Run(run), source, items, encoding or EncoderOptions(), seed, force)


def prep_coco(
    file: Path | str,
    images: Path | str,
    *,
    run: Path | str | None = None,
    split: str | None = None,
    encoding: EncoderOptions | None = None,
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Read COCO caption annotations or a Karpathy split file, and cache the features.

    Args:
        file: The JSON file of annotations or splits.
        images: The folder that holds the photos.
        run: The run directory. By default it is `PRAGCAP_RUN`, or else runs/default.
        split: "train", "val" or "test" to put everything in that split.
        encoding: How photos are turned into features.
        seed: The seed of every random choice.
        force: Whether to replace finished work.

    Returns:
        A summary with the number of `items` in each split, the numbers of `captions` and
        `classes`, the `skipped` photos, the `encoder`, and the features' `shapes`.

    Example:
        >>> pragcli.prep_coco("dataset_flickr8k.json", "data/flickr8k", run="runs/flickr")
    """
    items, how = read_coco(Path(file), Path(images)), f"Karpathy's, from {Path(file).name}"
    if split or not items[0].split:
        items, how = assign_splits(items, split, seed)
    source = PhotoDataset("prep-coco", how, Path(images))
    return store_photos(Run(run), source, items, encoding or EncoderOptions(), seed, force)


def prep_images(
    folder: Path | str,
    *,
    run: Path | str | None = None,
    captions: Path | str | None = None,
    groups: Path | str | None = None,
    distractors: int | None = None,
    split: str | None = None,
    encoding: EncoderOptions | None = None,
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Read a folder of photos, with or without a table of captions, and cache the features.

    Args:
        folder: The folder of photos. Its sub-folders are read too.
        run: The run directory. By default it is `PRAGCAP_RUN`, or else runs/default.
        captions: A CSV or JSONL file with the columns image, caption and optionally split.
        groups: A table with the columns image, group and optionally split. Only its photos are
            kept, and the trials `groups` set each against others of its group.
        distractors: How many others of its group a photo is set against. The default is 3.
        split: "train", "val" or "test" to put everything in that split.
        encoding: How photos are turned into features.
        seed: The seed of every random choice.
        force: Whether to replace finished work.

    Returns:
        A summary with the number of `items` in each split, the numbers of `captions` and
        `classes`, the `skipped` photos, the `encoder`, and the features' `shapes`. With `groups`,
        it also has the number of `trials` in each split.

    Example:
        >>> pragcli.prep_images("photos", captions="captions.csv", run="runs/mine")
    """
    within("--distractors", distractors, 1, limits.DISTRACTORS)
    if distractors is not None and groups is None:
        raise UserError("--distractors needs --groups. Without groups, `mine-pairs` makes trials.")
    items, how = read_folder(Path(folder), Path(captions) if captions else None), "the table's"
    items, group_of = read_groups(Path(groups), items) if groups else (items, {})
    if split or not items[0].split:
        items, how = (
            assign_splits_by_group(items, group_of, split, seed)
            if group_of
            else assign_splits(items, split, seed)
        )
    source = PhotoDataset("prep-images", how, Path(folder))
    facts = store_photos(Run(run), source, items, encoding or EncoderOptions(), seed, force)
    if not group_of:
        return facts
    workspace = Workspace(run)
    trials = group_trials(workspace.items, group_of, distractors or _GROUP_DISTRACTORS, seed)
    return facts | workspace.store_trials(
        source.command, {"groups": trials}, PHOTOS.references, force
    )


def prep_regions(
    file: Path | str,
    images: Path | str,
    *,
    run: Path | str | None = None,
    instances: Path | str | None = None,
    split: str | None = None,
    min_side: int = 32,
    encoding: EncoderOptions | None = None,
    seed: int = 0,
    force: bool = False,
) -> Facts:
    """Read objects and their referring expressions, cache the features, and write the trials.

    Args:
        file: A RefCOCO pickle, a Google Refexp file, or COCO's instances alone.
        images: The folder that holds the photos.
        run: The run directory. By default it is `PRAGCAP_RUN`, or else runs/default.
        instances: COCO's file of boxes. By default it is instances.json beside `file`.
        split: "train", "val" or "test" to put everything in that split.
        min_side: With instances alone, boxes with a side of fewer pixels are left out.
        encoding: How photos are turned into features.
        seed: The seed of every random choice.
        force: Whether to replace finished work.

    Returns:
        What `prep_coco` returns, and the number of `trials` in each split.

    Example:
        >>> pragcli.prep_regions("refcoco/refs(unc).p", "coco/train2014", run="runs/refcoco")
    """
    boxes = Path(instances) if instances else None
    items, targets = read_regions(Path(file), boxes, Path(images), min_side)
    how = "the file's own"
    if split or not items[0].split:
        items, how = assign_splits_by_photo(items, targets, split, seed)
    source = PhotoDataset("prep-regions", how, Path(images), REGIONS)
    facts = store_photos(Run(run), source, items, encoding or EncoderOptions(), seed, force)
    workspace = Workspace(run)
    trials = region_trials(workspace.items, targets)
    return facts | workspace.store_trials(
        source.command, {"regions": trials}, REGIONS.references, force
    )
