"""The command that says which differences are more than chance."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pragcli.cli import options as o
from pragcli.cli.output import print_json, print_line, print_table
from pragcli.core.errors import one_of
from pragcli.report.tables import comparison_table


def compare(
    rows: Annotated[
        o.Values, Argument(help="Saved rows. Default: all with the baseline's trials and judge.")
    ] = None,
    baseline: Annotated[
        str | None, Option(help="The row to compare them with. Default: the literal method's.")
    ] = None,
    metric: Annotated[o.Values, Option(help="Show only these metrics in the table.")] = None,
    run: Annotated[
        list[Path] | None,
        o.running("The run directory. Repeat it for runs that differ only in their seed.", "--run"),
    ] = None,
    seed: o.Seed = 0,
    json: o.Json = False,
) -> None:
    """Compare saved rows with a baseline, or summarise runs of several seeds.

    The intervals and p-values have Holm's correction. The run keeps the comparison for the report.

    Example: `pragcap compare --baseline literal`, or `pragcap compare --run runs/a --run runs/b`
    """
    from pragcli.evaluation.compare import compare

    comparison = compare(rows or (), baseline=baseline, run=run, seed=seed)
    if json:
        return print_json(comparison)
    measured = dict.fromkeys(name for tests in comparison["rows"].values() for name in tests)
    shown = [one_of("--metric", name, measured) for name in o.listed("--metric", metric, str)]
    print_table(*comparison_table(comparison, shown), f"Against {comparison['baseline']}:")
    if reason := comparison.get("untested"):
        print_line(reason)
    print_line(f"n={comparison['n']}  {comparison['signature']}")
