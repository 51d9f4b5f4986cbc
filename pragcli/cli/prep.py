"""The commands that bring data into a run."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from pragcli.cli import options as o
from pragcli.cli.output import Facts, print_json

WholeSplit = Annotated[
    str | None, Option(help="Put every photo in this split: train, val or test.")
]


def prep_cub(
    context: Context,
    folder: Annotated[Path, Argument(help="CUB_200_2011, or the folder that holds it.")],
    captions: Annotated[
        Path | None, Option(help="The captions, if not text_c10 or text in or beside CUB.")
    ] = None,
    crop: Annotated[bool, Option("--crop", help="Cut each photo to its bird's box.")] = False,
    preset: o.Preset = "small",
    encoder: o.Encoder = None,
    random_weights: o.RandomWeights = False,
    grid: o.Grid = True,
    skip_bad: o.SkipBad = False,
    run: o.RunDir = o.DEFAULT_RUN,
    device: o.Device = "cpu",
    mixed_precision: o.MixedPrecision = False,
    shard: o.Shard = None,
    batch_size: o.BatchSize = None,
    seed: o.Seed = 0,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Read CUB-200-2011 with its captions, and cache the features.

    Example: `pragcap prep-cub data/cub --crop`
    """
    from pragcli.steps.prep import Encoding, prep_cub

    encoding = o.record(Encoding, context)
    facts = prep_cub(
        folder, run=run, captions=captions, crop=crop, encoding=encoding, seed=seed, force=force
    )
    _print_prepared(facts, json)


def prep_coco(
    context: Context,
    file: Annotated[Path, Argument(help="COCO caption annotations, or a Karpathy split file.")],
    images: Annotated[Path, Option(help="The folder that holds the photos.")],
    split: WholeSplit = None,
    preset: o.Preset = "small",
    encoder: o.Encoder = None,
    random_weights: o.RandomWeights = False,
    grid: o.Grid = True,
    skip_bad: o.SkipBad = False,
    run: o.RunDir = o.DEFAULT_RUN,
    device: o.Device = "cpu",
    mixed_precision: o.MixedPrecision = False,
    shard: o.Shard = None,
    batch_size: o.BatchSize = None,
    seed: o.Seed = 0,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Read COCO, Flickr8k or Flickr30k captions, and cache the features.

    Example: `pragcap prep-coco dataset_coco.json --images data/coco --no-grid`
    """
    from pragcli.steps.prep import Encoding, prep_coco

    encoding = o.record(Encoding, context)
    facts = prep_coco(file, images, run=run, split=split, encoding=encoding, seed=seed, force=force)
    _print_prepared(facts, json)


def prep_images(
    context: Context,
    folder: Annotated[Path, Argument(help="A folder of photos; its sub-folders count too.")],
    captions: Annotated[
        Path | None, Option(help="CSV or JSONL with image, caption and perhaps split.")
    ] = None,
    split: WholeSplit = None,
    preset: o.Preset = "small",
    encoder: o.Encoder = None,
    random_weights: o.RandomWeights = False,
    grid: o.Grid = True,
    skip_bad: o.SkipBad = False,
    run: o.RunDir = o.DEFAULT_RUN,
    device: o.Device = "cpu",
    mixed_precision: o.MixedPrecision = False,
    shard: o.Shard = None,
    batch_size: o.BatchSize = None,
    seed: o.Seed = 0,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Read your own photos, with captions or without, and cache the features.

    Example: `pragcap prep-images photos --captions captions.csv`
    """
    from pragcli.steps.prep import Encoding, prep_images

    encoding = o.record(Encoding, context)
    facts = prep_images(
        folder, run=run, captions=captions, split=split, encoding=encoding, seed=seed, force=force
    )
    _print_prepared(facts, json)


def _print_prepared(facts: Facts, json: bool) -> None:
    if json:
        return print_json(facts)
    photos = ", ".join(f"{count} {split}" for split, count in facts["photos"].items())
    classes = f" {facts['classes']} classes." if facts["classes"] else ""
    print(f"Photos: {photos}. {facts['captions']} captions.{classes} Encoder: {facts['encoder']}.")
    print(f"Split: {facts['split']}.")
    if facts["skipped"]:
        print(f"Skipped {len(facts['skipped'])} unreadable photos; --json lists them.")
