"""The command for exact RSA on a table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pragcli.cli import options as o
from pragcli.cli.output import print_json, print_line, print_table
from pragcli.decoding.parameters import FLAGGED

_RULED_CELLS = 2_000  # Rich takes minutes to lay out tables far larger than this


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
    from pragcli.rsa.agents import exact_rsa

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
    tables = [rows for name, agent in agents.items() for rows in _tables(name, agent)]
    is_large = sum(len(rows) * len(rows[0]) for rows in tables) > _RULED_CELLS
    for rows in tables:
        if is_large:
            print_line("\n".join("\t".join(row) for row in rows))
        else:
            print_table(rows[0], rows[1:])
        print_line()


def _tables(name: str, agent: dict[str, Any]) -> Iterator[list[list[str]]]:
    """Yield the rows of each of an agent's tables, with the header first."""
    first_row = next(iter(agent.values()))
    if isinstance(next(iter(first_row.values())), dict):
        for part, inner in agent.items():
            yield from _tables(f"{name}: {part}", inner)
    else:
        rows = ([label, *(f"{p:.2f}" for p in row.values())] for label, row in agent.items())
        yield [[name, *first_row], *rows]
