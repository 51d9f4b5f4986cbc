"""The commands to start with."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from pragcli.cli import options as o
from pragcli.cli.output import print_json, print_line, print_results, print_table, print_words
from pragcli.decoding.methods import DEFAULT_TO_DESCRIBE

collection, wording = o.panel("A collection"), o.panel("Wording")


def describe(
    context: Context,
    photos: Annotated[
        list[Path], Argument(help="A target photo and its distractors, or one folder.")
    ],
    box: o.Boxes = None,
    every: Annotated[
        bool, Option("--all", help="Describe each listed photo against its look-alikes.")
    ] = False,
    distractors: Annotated[
        int, Option(help="Look-alikes a photo is set against, in a folder or with --all.")
    ] = 2,
    question: Annotated[
        str | None, Option(help="Steer the captions to this, by how the photos' answers differ.")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Show each word's evidence, and the words it displaced.")
    ] = False,
    out: Annotated[
        Path | None, Option(help="Write to this .csv or .jsonl file, or bring it up to date.")
    ] = None,
    redo: Annotated[
        str | None,
        collection(
            "unedited or nothing: which captions of --out to write again under new options."
        ),
    ] = None,
    export: Annotated[
        o.Values, collection(f"Also write beside the photos: {o.SIDECARS_HELP}")
    ] = None,
    facts: Annotated[
        Path | None, collection("A table of facts about each photo, for {COLUMN} in --prompt.")
    ] = None,
    columns: Annotated[o.Values, collection("Columns of --facts to tell the speaker.")] = None,
    group_by: Annotated[
        str | None, collection("A column of --facts: only photos that agree in it are told apart.")
    ] = None,
    max_words: Annotated[int | None, wording("The most words, in a whole sentence.")] = None,
    max_characters: Annotated[
        int | None, wording("The most characters, in a whole sentence. Alt text often has 125.")
    ] = None,
    prefix: Annotated[str, wording("Text to put before every caption.", show_default=False)] = "",
    drop_opening: Annotated[bool, wording("Leave out 'A photo of'.", "--drop-opening")] = False,
    never: Annotated[o.Values, wording("Words never to use, with commas between them.")] = None,
    method: Annotated[
        str | None, o.search(f"One of {o.METHODS}. Default: {DEFAULT_TO_DESCRIBE.name}.")
    ] = None,
    lam: o.Lambda = None,
    beam: o.Beam = None,
    samples: o.Samples = None,
    cut: o.Cut = None,
    no_repeat: o.NoRepeat = None,
    cap: o.Cap = None,
    alpha: o.Alpha = None,
    beta: o.Beta = None,
    reset_prior: o.ResetPrior = None,
    max_length: o.MaxLength = None,
    sets: o.Set = None,
    speaker: o.Speaker = None,
    listener: Annotated[
        str | None, o.models("The listener that guides a method that needs one.")
    ] = None,
    prompt: o.Prompt = None,
    model: o.ServedModel = None,
    revision: o.Revision = None,
    dtype: o.Dtype = "auto",
    trust_remote_code: o.TrustRemoteCode = False,
    run: o.RunDir = o.DEFAULT_RUN,
    device: o.Device = "cpu",
    mixed_precision: o.MixedPrecision = False,
    shard: o.Shard = None,
    batch_size: o.BatchSize = None,
    seed: o.Seed = 0,
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Say what sets a photo apart from others. Needs no run and no training.

    With --box, it refers to the first box against the others. The default speaker,
    SmolVLM-500M-Instruct, and listener, SigLIP, are a download of 1.8 GB.

    Example: `pragcap describe mine.jpg other.jpg`, or `pragcap describe photos --out alt.csv`
    """
    from pragcli.collection.describe import describe

    def show(description: Any) -> None:
        if json:
            print_json(description.row())
        elif out is None:
            print_line(description.image)
            if not description.caption:
                return print_line(f"  no caption: {description.warning}")
            if description.answer is not None:
                print_line(f"  answer:    {description.answer}")
            print_line(f"  literal:   {description.literal}")
            ellipsis = " …" if description.truncated else ""
            print_line(f"  distinct:  {description.caption}{ellipsis}")
            if description.confidence is not None:
                print_line(f"  confidence: {description.confidence:.0%}{_doubt(description)}")
            if description.words:
                print_words(description.words)

    described = describe(
        photos,
        boxes=o.boxes(box),
        every=every,
        distractors=distractors,
        question=question,
        explain=explain,
        method=method,
        speaker=speaker,
        listener=listener,
        prompt=prompt,
        model=model,
        revision=revision,
        dtype=dtype,
        trust_remote_code=trust_remote_code,
        run=run,
        device=device,
        mixed_precision=mixed_precision,
        batch_size=batch_size,
        shard=shard,
        out=out,
        force=force,
        redo=redo,
        export=o.listed("--export", export, str),
        facts=facts,
        columns=o.listed("--columns", columns, str),
        group_by=group_by,
        max_words=max_words,
        max_characters=max_characters,
        prefix=prefix,
        drop_opening=drop_opening,
        never=o.listed("--never", never, str),
        on_each=show,
        **o.search_settings(context),
    )
    if out is not None and not json:
        print_line(f"{sum(bool(one.caption) for one in described)} captions are in {out}")
        if unsure := sum(description.distinct is False for description in described):
            print_line(
                f"{unsure} may not set their photo apart. `pragcap review` shows those first."
            )


def _doubt(description: Any) -> str:
    if description.distinct:
        return ""
    if description.duplicates:
        return f" (nothing was found that sets it apart from its copy {description.duplicates[0]})"
    if description.caption == description.literal:
        return " (nothing was found that sets it apart, so the caption is the literal one)"
    return " (this may not set it apart)"


def pick(
    sentence: Annotated[str, Argument(help="A caption or a referring expression.")],
    photos: Annotated[list[Path], Argument(help="The candidates: photos, or one folder.")],
    box: o.Boxes = None,
    listener: Annotated[
        str | None,
        o.models("A SigLIP or CLIP id, a model of --run or FILE.py:NAME. Default: SigLIP, 800 MB."),
    ] = None,
    trust_remote_code: o.TrustRemoteCode = False,
    run: o.RunDir = o.DEFAULT_RUN,
    device: o.Device = "cpu",
    json: o.Json = False,
) -> None:
    """Say which photo, or which box, a sentence means. Needs no run.

    Example: `pragcap pick "a brown cow lying down" a.jpg b.jpg`
    """
    from pragcli.collection.pick import pick

    chances = pick(
        sentence,
        photos,
        boxes=o.boxes(box),
        listener=listener,
        trust_remote_code=trust_remote_code,
        run=run,
        device=device,
    )
    for image, chance in chances.items():
        if json:
            print_json({"image": image, "probability": chance})
        else:
            print_line(f"{chance:.3f}  {image}" + "  <-" * (chance == max(chances.values())))


def demo(
    run: o.RunDir = Path("runs/demo"),
    device: o.Device = "cpu",
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Run a whole experiment on drawn birds, with no download.

    Example: `pragcap demo`
    """
    from pragcli.demo.experiment import demo

    shown = demo(run=run, device=device, force=force)
    if json:
        return print_json(shown | {"data": "drawn birds"})
    header = ["this is a", "and not a", *shown["results"]]
    print_table(header, [example.values() for example in shown["examples"]], "\n")
    print_line()
    print_results(shown["results"])
    print_line(
        "\nThese birds are drawn and their sentences generated: the figures show only that the"
    )
    print_line("method works, not how well it does on photos.")
    print_line(f"\nOpen the report in a browser: {shown['report']}")


def status(run: o.RunDir = o.DEFAULT_RUN, json: o.Json = False) -> None:
    """Show what a run holds, and the next command.

    Example: `pragcap status --run runs/demo`
    """
    from shlex import quote

    from pragcli.report.status import status

    found = status(run=run)
    if json:
        return print_json(found)
    rows = [(a["name"], a["fault"] or a["summary"]) for a in found["artifacts"]]
    rows += [(name, "unfinished: the same command goes on with it") for name in found["unfinished"]]
    rows += [(f"result {row}", "is out of date") for row in found["outdated_results"]]
    if rows:
        print_table([found["run"], ""], rows)
    else:
        print_line(f"{found['run']} holds nothing yet.")
    if found["results"]:
        print_line()
        print_results(found["results"])
    print_line(
        f"\nNext: {found['next']}" + (f" --run {quote(str(run))}" if run != o.DEFAULT_RUN else "")
    )
