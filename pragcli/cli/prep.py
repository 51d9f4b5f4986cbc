"""The commands that bring data into a run."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from pragcli.cli import options as o
from pragcli.cli.output import Facts, print_json, print_line

WholeSplit = Annotated[str | None, Option(help="Put everything in this split: train, val or test.")]


def check_data(
    name: Annotated[
        str, Argument(help="cub, flickr8k, coco, regions, lookalikes, colors, tuna or text.")
    ],
    data: Annotated[Path, Option(help="The folder of data sets.")] = Path("data"),
    download: Annotated[
        bool, Option("--download", help="Fetch what has a public address and checksum.")
    ] = False,
    mirror: Annotated[str | None, Option(help="The address of a folder to fetch it from.")] = None,
) -> None:
    """Check that an experiment's data is there, or say what to download and where to put it.

    Example: `pragcap check-data cub --download`
    """
    from pragcli.datasets.check_data import check_data

    check_data(name, data, download, mirror)
    print_line(f"The data set {name} is in {data}.")


def prep_cub(
    context: Context,
    folder: Annotated[Path, Argument(help="CUB_200_2011, or the folder that holds it.")],
    captions: Annotated[
        Path | None, Option(help="The captions, if they don't lie in or beside CUB.")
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
    from pragcli.datasets.photo_features import EncoderOptions
    from pragcli.datasets.prep import prep_cub

    encoding = o.record(EncoderOptions, context)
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
    from pragcli.datasets.photo_features import EncoderOptions
    from pragcli.datasets.prep import prep_coco

    encoding = o.record(EncoderOptions, context)
    facts = prep_coco(file, images, run=run, split=split, encoding=encoding, seed=seed, force=force)
    _print_prepared(facts, json)


def prep_images(
    context: Context,
    folder: Annotated[Path, Argument(help="A folder of photos; its sub-folders count too.")],
    captions: Annotated[
        Path | None, Option(help="CSV or JSONL with image, caption and perhaps split.")
    ] = None,
    groups: Annotated[
        Path | None,
        Option(help="A table of image, group and perhaps split. It makes the trials 'groups'."),
    ] = None,
    distractors: Annotated[
        int | None, Option(help="With --groups: how many of its group a photo faces. Default: 3.")
    ] = None,
    split: WholeSplit = None,
    preset: o.Preset = "small",
    encoder: o.Encoder = None,
    random_weights: o.RandomWeights = False,
    grid: o.Grid = True,
    skip_bad: o.SkipBad = False,
    column: Annotated[o.Values, o.column_option("image", "caption", "group", "split")] = None,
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
    from pragcli.datasets.photo_features import EncoderOptions
    from pragcli.datasets.prep import prep_images

    encoding = o.record(EncoderOptions, context)
    facts = prep_images(
        folder,
        run=run,
        captions=captions,
        groups=groups,
        distractors=distractors,
        split=split,
        encoding=encoding,
        seed=seed,
        force=force,
    )
    _print_prepared(facts, json)


def prep_regions(
    context: Context,
    file: Annotated[
        Path, Argument(help="A RefCOCO pickle, a Google Refexp file, or COCO's instances alone.")
    ],
    images: Annotated[Path, Option(help="The folder that holds the photos.")],
    instances: Annotated[
        Path | None, Option(help="The boxes. Default: instances.json beside the file.")
    ] = None,
    min_side: Annotated[
        int, Option(help="With instances alone, leave out narrower boxes; in pixels.")
    ] = 32,
    split: WholeSplit = None,
    preset: o.Preset = "small",
    encoder: o.Encoder = None,
    random_weights: o.RandomWeights = False,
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
    """Read objects and their referring expressions; each faces the others of its category.

    Example: `pragcap prep-regions "refcoco/refs(unc).p" --images coco/train2014`
    """
    from pragcli.datasets.photo_features import EncoderOptions
    from pragcli.datasets.prep import prep_regions

    facts = prep_regions(
        file,
        images,
        run=run,
        instances=instances,
        split=split,
        min_side=min_side,
        encoding=o.record(EncoderOptions, context),
        seed=seed,
        force=force,
    )
    _print_prepared(facts, json)


def prep_colors(
    file: Annotated[Path, Argument(help="The corpus as CSV, in English or Chinese.")],
    tune: Annotated[
        bool, Option("--tune", help="Use the training games alone, with a fifth of them as val.")
    ] = False,
    preset: Annotated[
        str, Option(help="small or paper: how much the listener l2 samples.")
    ] = "small",
    run: o.RunDir = o.DEFAULT_RUN,
    seed: o.Seed = 0,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Read Colors in Context. Its dev split is called val.

    Example: `pragcap prep-colors filteredCorpus.csv`
    """
    from pragcli.datasets.prep_games import prep_colors

    facts = prep_colors(file, run=run, tune=tune, preset=preset, seed=seed, force=force)
    _print_prepared(facts, json)


def prep_tuna(
    folder: Annotated[Path, Argument(help="A folder of TUNA's XML files; sub-folders count too.")],
    run: o.RunDir = o.DEFAULT_RUN,
    seed: o.Seed = 0,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Read TUNA's singular trials, for five-fold cross-validation.

    Example: `pragcap prep-tuna data/tuna`
    """
    from pragcli.datasets.prep_games import prep_tuna

    _print_prepared(prep_tuna(folder, run=run, seed=seed, force=force), json)


def prep_text(
    files: Annotated[
        list[Path],
        Argument(help="CSV or JSONL with source, and perhaps distractors and references."),
    ],
    both_ways: Annotated[
        bool, Option("--both-ways", help="Make each distractor the target in turn.")
    ] = False,
    split: WholeSplit = None,
    column: Annotated[
        o.Values, o.column_option("source", "id", "distractor", "reference", "split")
    ] = None,
    run: o.RunDir = o.DEFAULT_RUN,
    seed: o.Seed = 0,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Read sentences to translate or articles to summarise.

    Where a file has no distractors, `mine-pairs` finds them.

    Example: `pragcap prep-text paraphrases.jsonl --both-ways`
    """
    from pragcli.datasets.prep_games import prep_text

    facts = prep_text(*files, run=run, split=split, both_ways=both_ways, seed=seed, force=force)
    _print_prepared(facts, json)


def _print_prepared(facts: Facts, json: bool) -> None:
    if json:
        return print_json(facts)
    for name, counts in ((facts["kind"].title(), facts["items"]), ("Trials", facts.get("trials"))):
        if counts:
            print_line(f"{name}: {', '.join(f'{count} {part}' for part, count in counts.items())}.")
    for name in ("captions", "classes", "encoder", "split"):
        if facts.get(name):
            print_line(f"{name.title()}: {facts[name]}.")
    if facts.get("skipped"):
        print_line(f"Skipped {len(facts['skipped'])} unreadable photos; --json lists them.")
