"""The commands that bring data into a run and make trials of it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pragcli.cli import options as o
from pragcli.cli.output import Facts, print_json

Name = Annotated[str, Option(help="The name of the set of trials.")]


def prep_cub(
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
    batch_size: o.BatchSize = None,
    seed: o.Seed = 0,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Read CUB-200-2011 with its captions, and cache the features.

    Example: `pragcap prep-cub data/cub --crop`
    """
    from pragcli.steps.prep import Encoding, prep_cub

    encoding = Encoding(
        preset=preset,
        encoder=encoder,
        pretrained=not random_weights,
        grid=grid,
        skip_bad=skip_bad,
        batch_size=batch_size,
        device=device,
    )
    facts = prep_cub(
        folder, run=run, captions=captions, crop=crop, encoding=encoding, seed=seed, force=force
    )
    _print_prepared(facts, json)


def build_justify(
    references: Annotated[
        Path | None,
        Option(help="Human justifications: CSV or JSONL with image, distractor, justification."),
    ] = None,
    distractors: Annotated[int, Option(help="Distractor species a trial, at most.")] = 1,
    name: Name = "justify",
    run: o.RunDir = o.DEFAULT_RUN,
    seed: o.Seed = 0,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Make trials that ask why a bird is this species and not a related one.

    Without --references, the references are proxies: the photo's captions that best tell the two
    species apart, by an n-gram classifier.

    Example: `pragcap build-justify --references justifications.csv`
    """
    from pragcli.steps.build_justify import build_justify

    facts = build_justify(
        run=run, references=references, distractors=distractors, name=name, seed=seed, force=force
    )
    if json:
        return print_json(facts)
    summary = (
        "{name}: {val} val and {test} test trials, {families} families, {references} references."
    )
    print(summary.format(**facts))


def _print_prepared(facts: Facts, json: bool) -> None:
    if json:
        return print_json(facts)
    photos = ", ".join(f"{count} {split}" for split, count in facts["photos"].items())
    classes = f" {facts['classes']} classes." if facts["classes"] else ""
    print(f"Photos: {photos}. {facts['captions']} captions.{classes} Encoder: {facts['encoder']}.")
    print(f"Split: {facts['split']}.")
    if facts["skipped"]:
        print(f"Skipped {len(facts['skipped'])} unreadable photos; --json lists them.")
