"""The commands to start with."""

from pathlib import Path

from pragcli.cli import options as o
from pragcli.cli.output import print_json, print_results, print_table


def demo(
    run: o.RunDir = Path("runs/demo"),
    device: o.Device = "cpu",
    force: o.Force = False,
    json: o.Json = False,
) -> None:
    """Run a whole experiment on drawn birds, with no download.

    Example: `pragcap demo`
    """
    from pragcli.steps.demo import demo

    shown = demo(run=run, device=device, force=force)
    if json:
        return print_json(shown | {"data": "drawn birds"})
    header = ["this is a", "and not a", "literal", "introspective (is)"]
    print_table(header, [example.values() for example in shown["examples"]], "\n")
    print()
    print_results(shown["results"])
    print("\nThese birds are drawn and their sentences generated: the figures show only that the")
    print(f"method works, not how well it does on photos. The λ curve is in {shown['plot']}.")


def status(run: o.RunDir = o.DEFAULT_RUN, json: o.Json = False) -> None:
    """Show what a run holds, and the next command.

    Example: `pragcap status --run runs/demo`
    """
    from shlex import quote

    from pragcli.steps.status import status

    found = status(run=run)
    if json:
        return print_json(found)
    rows = [(a["name"], a["fault"] or a["summary"]) for a in found["artifacts"]]
    rows += [(name, "unfinished: the same command goes on with it") for name in found["unfinished"]]
    rows += [(f"result {row}", "is out of date") for row in found["outdated_results"]]
    if rows:
        print_table([found["run"], ""], rows)
    else:
        print(f"{found['run']} holds nothing yet.")
    if found["results"]:
        print()
        print_results(found["results"])
    print(
        f"\nNext: {found['next']}" + (f" --run {quote(str(run))}" if run != o.DEFAULT_RUN else "")
    )
