"""The commands that put results in front of people."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pragcli.cli import options as o
from pragcli.cli.output import print_json, print_line
from pragcli.cli.study_output import print_progress, print_start
from pragcli.core.errors import UserError

serving = o.panel("Server")
raters = o.panel("Raters (the study remembers these)")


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
        print_line(f"Table: {table}")
    print_line(f"Report: {made['report']} ({made['bytes'] / 1e6:.1f} MB)")


def study(
    files: Annotated[
        list[Path] | None, Argument(help="Captions from decode. Default: those of the run.")
    ] = None,
    task: Annotated[
        str,
        Option(
            help="choice: pick a caption's photo. truth: mark its false words. issue: answer a "
            "question from it. justify: write what sets a bird apart."
        ),
    ] = "choice",
    name: Annotated[str | None, Option(help="A name for it. Default: that of --task.")] = None,
    trials: o.Trials = None,
    split: Annotated[
        str | None, Option(help="val or test. Default: test, and for justify both.")
    ] = None,
    difference: Annotated[
        float, Option(help="Say how many answers a lead of this many points needs.")
    ] = 10,
    status: Annotated[bool, Option("--status", help="Serve nothing, but show progress.")] = False,
    out: Annotated[
        Path | None, Option(help="Serve nothing, but export the answers to this .csv or .jsonl.")
    ] = None,
    pseudonyms: Annotated[
        bool, Option("--pseudonyms", help="With --out, replace raters' names and ids.")
    ] = False,
    quota: Annotated[int | None, raters("Questions for each rater, at most.")] = None,
    consent: Annotated[Path | None, raters("A text file that raters must agree to.")] = None,
    instructions: Annotated[Path | None, raters("A text file that raters read first.")] = None,
    practice: Annotated[int | None, raters("Practice questions. Default: 0.")] = None,
    checks: Annotated[int | None, raters("Attention checks for each rater. Default: 0.")] = None,
    allowed_failures: Annotated[
        int | None, raters("Exclude a rater who fails more checks than this. Default: 0.")
    ] = None,
    min_seconds: Annotated[
        float | None, raters("Exclude a rater whose median answer is quicker than this.")
    ] = None,
    abandon_after: Annotated[
        float | None, raters("Minutes until an open question goes back to the pool. Default: 10.")
    ] = None,
    platform: Annotated[str | None, raters("prolific or mturk: take only its raters.")] = None,
    completion_code: Annotated[str | None, raters("Shown to a rater who has finished.")] = None,
    completion_url: Annotated[str | None, raters("Where a rater who has finished is sent.")] = None,
    host: Annotated[str, serving("Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, serving("0 takes any free port.")] = 8000,
    token: Annotated[
        str | None, serving("Default: off loopback, a random one.", envvar="PRAGCAP_TOKEN")
    ] = None,
    public_url: Annotated[str | None, serving("The study's address behind a proxy.")] = None,
    run: o.RunDir = o.DEFAULT_RUN,
    limit: o.Limit = None,
    force: Annotated[bool, o.running("Replace the file of --out.", "--force")] = False,
    json: o.Json = False,
) -> None:
    """Serve a web page on which people judge captions, or write justifications.

    Stop it with Ctrl-C; the same command goes on. `pragcap score ANSWERS` sums it up.

    Example: `pragcap study literal.jsonl distinct.jsonl --quota 50`
    """
    from pragcli.commands.study import export_study, serve_study, study_status

    name = name or task.strip().lower()
    if pseudonyms and out is None:
        raise UserError("--pseudonyms is for an export. Name its file with --out.")
    if out is not None:
        count = export_study(out, run=run, name=name, pseudonyms=pseudonyms, force=force)
        return (
            print_json({"answers": count}) if json else print_line(f"{count} answers are in {out}")
        )
    if status:
        progress = study_status(run=run, name=name, difference=difference)
        return (print_json if json else print_progress)(progress)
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
        public_url=public_url,
        difference=difference,
        on_ready=print_json if json else print_start,
        consent=consent,
        instructions=instructions,
        practice=practice,
        checks=checks,
        allowed_failures=allowed_failures,
        min_seconds=min_seconds,
        abandon_after=abandon_after,
        platform=platform,
        completion_code=completion_code,
        completion_url=completion_url,
    )
