"""The commands that put results in front of people."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from pragcli.cli import options as o
from pragcli.cli.output import print_json, print_line
from pragcli.cli.study_output import print_progress, print_start
from pragcli.core.errors import UserError

serving = o.panel("Server (the study remembers these)")
raters = o.panel("Raters (the study remembers these)")

# The options that `study` reads when it serves nothing, beside those that find the study.
_READ_WITH = {"out": {"pseudonyms", "force"}, "status": {"difference"}}
_ALWAYS_READ = {"task", "name", "run", "json"}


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
    from pragcli.report.writing import write_report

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
    context: Context,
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
        int | None,
        raters("Exclude a rater who fails more checks than this. Default: 0, and on Prolific 1."),
    ] = None,
    min_seconds: Annotated[
        float | None, raters("Exclude a rater whose median answer is quicker than this.")
    ] = None,
    abandon_after: Annotated[
        float | None, raters("Minutes until an open question goes back to the pool. Default: 10.")
    ] = None,
    platform: Annotated[str | None, raters("prolific: take only its participants.")] = None,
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

    Stop it with Ctrl-C; its --name is enough to go on. `pragcap score ANSWERS` sums it up.

    Example: `pragcap study literal.jsonl distinct.jsonl --quota 50`
    """
    from pragcli.study.commands import export_study, serve_study, study_status

    typed = _typed_options(context)
    _refuse_unread(context, typed)
    # The study remembers its options, so a default must not pass for the user's choice.
    chosen: dict[str, Any] = {"name": name or task.strip().lower(), "task": typed.get("task")}
    if out is not None:
        count = export_study(out, run=run, pseudonyms=pseudonyms, force=force, **chosen)
        return (
            print_json({"answers": count}) if json else print_line(f"{count} answers are in {out}")
        )
    if status:
        progress = study_status(run=run, difference=typed.get("difference"), **chosen)
        return (print_json if json else print_progress)(progress)
    serve_study(
        files or (),
        run=run,
        trials=trials,
        split=split,
        limit=limit,
        quota=quota,
        host=typed.get("host"),
        port=typed.get("port"),
        token=token,
        public_url=public_url,
        difference=typed.get("difference"),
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
        **chosen,
    )


def _typed_options(context: Context) -> dict[str, Any]:
    """Return the options that are on the command line, by name."""
    sources = {name: context.get_parameter_source(name) for name in context.params}
    typed = (name for name, source in sources.items() if source and source.name == "COMMANDLINE")
    return {name: context.params[name] for name in typed}


def _refuse_unread(context: Context, typed: dict[str, Any]) -> None:
    """Raise `UserError` if `study` was given an option that it would ignore."""
    mode = next((name for name in _READ_WITH if name in typed), None)
    for option in context.command.params:
        name, flag = option.name, "files" if option.name == "files" else option.opts[0]
        if name not in typed or name in _ALWAYS_READ or name == mode:
            continue
        if mode and name not in _READ_WITH[mode]:
            raise UserError(f"With --{mode}, {flag} would be ignored. Leave one of them out.")
        if not mode and name in _READ_WITH["out"]:
            raise UserError(f"{flag} is for an export. Name its file with --out.")
