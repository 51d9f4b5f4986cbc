"""Defines the `rsa` command. It starts without torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pragcli.core import limits
from pragcli.core.errors import UserError, one_of, within
from pragcli.rsa import exact
from pragcli.rsa.game import issue_cells, lexicon_game, lexicon_names
from pragcli.rsa.labels import labelled
from pragcli.rsa.lexicon import read_lexicon


def exact_rsa(
    *lexicons: Path | str,
    prior: Mapping[str, float] | None = None,
    costs: Mapping[str, float] | None = None,
    alpha: float = 1.0,
    depth: int = 1,
    start: str | None = None,
    issue: Sequence[Sequence[str]] = (),
    beta: float = 0.0,
    base_term: bool = True,
    lexicon_prior: Sequence[float] = (),
) -> dict[str, Any]:
    """Compute the Rational Speech Acts speakers and listeners of a lexicon exactly.

    Args:
        *lexicons: Tables with a row for each message and a column for each state. Given several,
            the listener also infers which one is in use.
        prior: The weight of each state. By default it is the table's `prior` row, or uniform.
        costs: The cost of each message. By default it is the table's `cost` column, or zero.
        alpha: The speakers' rationality.
        depth: The number of levels of reasoning.
        start: The literal agent, "listener" or "speaker". By default it is the listener, or the
            speaker if there is an issue.
        issue: A partition of the states, which adds a speaker who conveys only the state's cell.
        beta: That speaker's weight, from 0 to 1, on leaving the state within the cell uncertain.
        base_term: Whether that speaker is also weighted by the literal speaker.
        lexicon_prior: The weight of each lexicon, in order. By default they are equal.

    Returns:
        Each agent's probabilities under its name, such as "L1". A listener's are by message and
        then state, and a speaker's by state and then message.

    Example:
        >>> pragcli.exact_rsa("faces.csv", alpha=2)["L1"]["glasses"]
    """
    within("--alpha", alpha, 0, limits.ALPHA)
    within("--depth", depth, 1, limits.DEPTH)
    within("--beta", beta, 0, 1)
    start = one_of(
        "--start", start or ("speaker" if issue else "listener"), ("listener", "speaker")
    )
    read = [read_lexicon(Path(path)) for path in lexicons]
    first = read[0]
    if first.truth.size * (2 * depth + 3 * len(read) - 2) > limits.RSA_CELLS:
        raise UserError(
            f"The agents' tables would have more than {limits.RSA_CELLS:,} cells. Lower --depth, "
            "or use a smaller lexicon."
        )
    if issue and len(read) > 1:
        raise UserError("--issue takes one lexicon.")
    game, truth, weights = lexicon_game(read, prior or {}, costs or {}, alpha, lexicon_prior)
    agents = exact.recurse(game, truth, weights, depth, start == "speaker")
    if issue:
        cells = issue_cells(first, issue)
        agents |= exact.issue_agent(
            game,
            agents,
            truth[0],
            cells,
            depth=depth,
            speaker_first=start == "speaker",
            beta=beta,
            base_term=base_term,
        )
    if not all(np.isfinite(np.exp(table)).all() for table in agents.values()):
        raise UserError("The numbers overflow. Lower --alpha or --depth.")
    names = lexicon_names(read)
    return {
        name: labelled(name, np.exp(table), first.messages, first.states, names)
        for name, table in agents.items()
    }
