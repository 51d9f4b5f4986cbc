"""The command for exact RSA on a table."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pragcli.cli import options as o
from pragcli.cli.output import print_json, print_line, print_table
from pragcli.decoding.parameters import FLAGGED


def rsa(
    lexicons: Annotated[
        list[Path],
        Argument(
            help="A table with a row a message and a column a state; several, to infer which."
        ),
    ],
    prior: Annotated[
        o.Values, Option(help="Weights of the states, as in r1=2,r2=1. Or add a row called prior.")
    ] = None,
    cost: Annotated[
        o.Values, Option(help="Costs of messages, as in tie=0.5. Or add a column called cost.")
    ] = None,
    alpha: Annotated[float, Option(help="The speakers' rationality.")] = 1.0,
    depth: Annotated[int, Option(help="Levels of reasoning.")] = 1,
    start: Annotated[
        str | None, Option(help="listener or speaker. Default: listener, but speaker with --issue.")
    ] = None,
    issue: Annotated[str, Option(help="A partition of the states, as in 'r1,r2|r3,r4'.")] = "",
    beta: Annotated[float, Option(help=FLAGGED["beta"].help)] = 0.0,
    base_term: Annotated[
        bool, Option(help="Weigh the issue's speaker by S0. The talk's worked table doesn't.")
    ] = True,
    lexicon_prior: Annotated[o.Values, Option(help="Weights of the lexicons, in order.")] = None,
    json: o.Json = False,
) -> None:
    """Compute exact Rational Speech Acts agents on a lexicon.

    Example: `pragcap rsa lexicon.csv --alpha 2 --depth 2 --cost glasses=0.5`
    """
    from pragcli.commands.rsa import exact_rsa

    agents = exact_rsa(
        *lexicons,
        prior=o.named_numbers("--prior", prior),
        costs=o.named_numbers("--cost", cost),
        alpha=alpha,
        depth=depth,
        start=start,
        issue=[o.listed("--issue", [cell], str) for cell in issue.split("|") if issue],
        beta=beta,
        base_term=base_term,
        lexicon_prior=o.listed("--lexicon-prior", lexicon_prior, float),
    )
    if json:
        return print_json(agents)
    for name, table in agents.items():
        _print_agent(name, table)


def _print_agent(name: str, table: dict[str, Any]) -> None:
    first_row = next(iter(table.values()))
    if isinstance(next(iter(first_row.values())), dict):
        for part, inner in table.items():
            _print_agent(f"{name}: {part}", inner)
        return
    rows = [[label, *(f"{p:.2f}" for p in row.values())] for label, row in table.items()]
    print_table([name, *first_row], rows)
    print_line()
