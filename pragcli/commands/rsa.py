"""The `rsa` command. It starts without torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pragcli.core import limits
from pragcli.core.errors import UserError, one_of, within
from pragcli.data.lexicon_game import issue_cells, lexicon_game, lexicon_names
from pragcli.data.readers.lexicon import read_lexicon
from pragcli.rsa import exact
from pragcli.rsa.labels import labelled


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
    """Each agent's table: listeners by message and then state, speakers the other way round."""
    within("--alpha", alpha, 0, limits.ALPHA)
    within("--depth", depth, 1, limits.DEPTH)
    within("--beta", beta, 0, 1)
    start = one_of(
        "--start", start or ("speaker" if issue else "listener"), ("listener", "speaker")
    )
    read = [read_lexicon(Path(path)) for path in lexicons]
    first = read[0]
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
