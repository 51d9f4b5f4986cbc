"""The commands that put results in front of people."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pragcli.cli import options as o
from pragcli.cli.output import Facts, print_json

serving = o.panel("Server")


def report(
    out: Annotated[Path | None, Option(help="Default: report.html in the run.")] = None,
    limit: Annotated[int, Option(help="Trials of each set in the gallery: a random sample.")] = 60,
    explain: Annotated[bool, Option(help="Shade the words, which loads the speakers.")] = True,
    trust_remote_code: o.TrustRemoteCode = False,
    run: o.RunDir = o.DEFAULT_RUN,
    device: o.Device = "cpu",
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Write one HTML file with a run's results, curves and captions.

    It opens offline. The results are also written as CSV, Markdown and LaTeX.

    Example: `pragcap report --out birds.html`
    """
    from pragcli.commands.report import write_report

    made = write_report(
        run=run,
        out=out,
        limit=limit,
        explain=explain,
        trust_remote_code=trust_remote_code,
        device=device,
        force=force,
    )
    if json:
        return print_json(made)
    for table in made["tables"]:
        print(f"Table: {table}")
    print(f"Report: {made['report']} ({made['bytes'] / 1e6:.1f} MB)")


def study(
    files: Annotated[
        list[Path] | None, Argument(help="Captions from decode. Default: those of the run.")
    ] = None,
    task: Annotated[
        str, Option(help="choice: pick a caption's photo. justify: write what sets a bird apart.")
    ] = "choice",
    name: Annotated[str | None, Option(help="A name for it. Default: that of --task.")] = None,
    trials: o.Trials = None,
    split: Annotated[
        str | None, Option(help="val or test. Default: test, and for justify both.")
    ] = None,
    quota: Annotated[int | None, Option(help="Questions for each rater, at most.")] = None,
    out: Annotated[
        Path | None, Option(help="Serve nothing, but export the answers to this .csv or .jsonl.")
    ] = None,
    host: Annotated[str, serving("Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, serving("0 takes any free port.")] = 8000,
    token: Annotated[
        str | None, serving("Default: off loopback, a random one.", envvar="PRAGCAP_TOKEN")
    ] = None,
    run: o.RunDir = o.DEFAULT_RUN,
    limit: o.Limit = None,
    force: Annotated[bool, o.running("Replace the file of --out.", "--force")] = False,
    json: o.Json = False,
) -> None:
    """Serve a web page on which people pick photos, or write justifications.

    Stop it with Ctrl-C; the same command goes on. `pragcap score ANSWERS` tallies the choices.

    Example: `pragcap study literal.jsonl distinct.jsonl --quota 50`
    """
    from pragcli.commands.study import export_study, serve_study

    if out is not None:
        count = export_study(out, run=run, name=name or task.lower(), force=force)
        return print_json({"answers": count}) if json else print(f"{count} answers are in {out}")

    def announce(facts: Facts) -> None:
        if json:
            return print_json(facts)
        for arm, count in facts["arms"].items():
            print(f"{arm}: {count} questions")
        print(f"Answers go to {facts['answers']}")
        print(f"Raters open {facts['url']}", flush=True)

    serve_study(
        files or (),
        run=run,
        task=task,
        name=name,
        trials=trials,
        split=split,
        limit=limit,
        quota=quota,
        host=host,
        port=port,
        token=token,
        on_ready=announce,
    )
