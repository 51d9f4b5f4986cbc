"""The commands that make sets of trials."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from pragcli.cli import options as o
from pragcli.cli.output import print_json, print_line

Name = Annotated[str, Option(help="The name of the set of trials.")]


def build_justify(
    references: Annotated[
        Path | None,
        Option(help="Human justifications: CSV or JSONL with image, distractor, justification."),
    ] = None,
    distractors: Annotated[int, Option(help="Distractor species a trial, at most.")] = 1,
    one_by_one: Annotated[
        bool, Option("--one-by-one", help="Give each of a photo's distractors a trial of its own.")
    ] = False,
    photos: Annotated[int | None, Option(help="Use a random sample of this many photos.")] = None,
    name: Name = "justify",
    column: Annotated[
        o.Values, o.column_option("image", "distractor", "justification", "target")
    ] = None,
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
    from pragcli.trials.build_justify import build_justify

    facts = build_justify(
        run=run,
        references=references,
        distractors=distractors,
        one_by_one=one_by_one,
        photos=photos,
        name=name,
        seed=seed,
        force=force,
    )
    if json:
        return print_json(facts)
    summary = (
        "{name}: {val} val and {test} test trials, {families} families, {references} references."
    )
    print_line(summary.format(**facts))


def mine_pairs(
    context: Context,
    split: Annotated[str, Option(help="The split whose photos are paired.")] = "val",
    size: Annotated[int, Option(help="Pairs, or clusters, in a set.")] = 1000,
    neighbour: Annotated[
        int | None, Option(help="Instead, pair each photo with its k-th nearest.")
    ] = None,
    random: Annotated[bool, Option("--random", help="Instead, pair photos at random.")] = False,
    cluster: Annotated[
        int | None, Option(help="Instead, make clusters of N: a photo and its nearest.")
    ] = None,
    same_object: Annotated[
        bool, Option("--same-object", help="With --cluster: photos whose captions name one object.")
    ] = False,
    table: Annotated[
        Path | None, Option(help="Instead, read your own: CSV or JSONL with target and distractor.")
    ] = None,
    speaker: o.Speaker = None,
    prompt: o.Prompt = None,
    model: o.ServedModel = None,
    revision: o.Revision = None,
    dtype: o.Dtype = "auto",
    trust_remote_code: o.TrustRemoteCode = False,
    column: Annotated[o.Values, o.column_option("target", "distractor")] = None,
    run: o.RunDir = o.DEFAULT_RUN,
    device: o.Device = "cpu",
    batch_size: o.BatchSize = None,
    seed: o.Seed = 0,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Make trials of look-alike photos or texts: the sets easy and hard.

    Easy pairs are nearest neighbours. Hard pairs are those whose literal captions overlap most.

    Example: `pragcap mine-pairs --split val --size 200`
    """
    from pragcli.models.options import ModelOptions
    from pragcli.trials.mine_pairs import mine_pairs

    sets = mine_pairs(
        run=run,
        split=split,
        size=size,
        neighbour=neighbour,
        random=random,
        cluster=cluster,
        same_object=same_object,
        table=table,
        models=o.record(ModelOptions, context),
        seed=seed,
        force=force,
    )
    if json:
        return print_json({"sets": sets})
    for facts in sets:
        line = "{name} {split}: {trials} trials"
        line += " from {pairs} pairs" if "pairs" in facts else ""
        line += ", of which {identical} have identical captions" if "identical" in facts else ""
        print_line(line.format(**facts) + ".")


def build_issues(
    context: Context,
    table: Annotated[
        Path | None, Option(help="CSV or JSONL: a row a photo, and a column an issue.")
    ] = None,
    vqa: Annotated[
        tuple[Path, Path] | None, Option(help="VQA 2.0's files of questions and of annotations.")
    ] = None,
    question: Annotated[
        o.Values, Option(help="Put this to a pretrained model; repeatable.")
    ] = None,
    only: Annotated[o.Values, Option(help="Keep only this issue; repeatable.")] = None,
    side: Annotated[int, Option(help="Photos from the target's cell, and from outside it.")] = 40,
    size: Annotated[int, Option(help="Trials in a split, at most.")] = 1000,
    name: Name = "issues",
    speaker: Annotated[
        str | None, o.models("The Hugging Face model or the server that answers.")
    ] = None,
    model: o.ServedModel = None,
    revision: o.Revision = None,
    dtype: o.Dtype = "auto",
    trust_remote_code: o.TrustRemoteCode = False,
    column: Annotated[o.Values, o.column_option("image", "issue", "answer")] = None,
    run: o.RunDir = o.DEFAULT_RUN,
    device: o.Device = "cpu",
    batch_size: o.BatchSize = None,
    seed: o.Seed = 0,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Make trials that steer a caption to an issue, such as the colour of the wings.

    With no source named, the issues are CUB's attributes.

    Example: `pragcap build-issues --question "What colour is the sky?"`
    """
    from pragcli.models.options import ModelOptions
    from pragcli.trials.build_issues import build_issues

    facts = build_issues(
        run=run,
        table=table,
        vqa=vqa,
        questions=question or (),
        only=only or (),
        side=side,
        size=size,
        name=name,
        models=o.record(ModelOptions, context),
        seed=seed,
        force=force,
    )
    if json:
        return print_json(facts)
    print_line(
        "{name}: {val} val and {test} test trials on {issues} issues, from {source}.".format(
            **facts
        )
    )
