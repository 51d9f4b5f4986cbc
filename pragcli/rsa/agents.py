"""Computes a lexicon's agents, as tables by message and state."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pragcli.core import limits
from pragcli.core.errors import UserError
from pragcli.options.resolving import command
from pragcli.rsa import exact
from pragcli.rsa.game import issue_cells, lexicon_game, lexicon_names
from pragcli.rsa.lexicon import read_lexicon
from pragcli.rsa.options import RsaOptions


@command(RsaOptions)
def exact_rsa(options: RsaOptions) -> dict[str, Any]:
    """Compute the Rational Speech Acts speakers and listeners of a lexicon exactly.

    Returns:
        Each agent's probabilities under its name, such as "L1". A listener's are by message and
        then state, and a speaker's by state and then message.

    Example:
        >>> pragcli.exact_rsa("faces.csv", alpha=2)["L1"]["glasses"]
    """
    read = list(map(read_lexicon, options.lexicons))
    first = read[0]
    if first.truth.size * (2 * options.depth + 3 * len(read) - 2) > limits.RSA_CELLS:
        raise UserError(
            f"The agents' tables would have more than {limits.RSA_CELLS:,} cells. Lower `depth`, "
            "or use a smaller lexicon."
        )
    game, truth, weights = lexicon_game(read, options)
    depth, speaker_first = options.depth, options.start == "speaker"
    agents = exact.recurse(game, truth, weights, depth, speaker_first)
    if options.issue:  # the issue-sensitive counterpart of the deepest speaker
        listener = agents[f"L{depth if speaker_first else depth - 1}"]
        base = game.speaker(truth[0]) if options.base_term else None
        name = f"S{depth}^C+H" if options.beta else f"S{depth}^C"
        cells = issue_cells(first, options.issue)
        agents[name] = game.issue_speaker(listener, cells, options.beta, base)
    if not all(np.isfinite(np.exp(table)).all() for table in agents.values()):
        raise UserError("The numbers overflow. Lower `alpha` or `depth`.")
    names = lexicon_names(read)
    return {
        name: _labelled(name, np.exp(table), first.messages, first.states, names)
        for name, table in agents.items()
    }


def _labelled(
    agent: str, table: np.ndarray, messages: list[str], states: list[str], names: list[str]
) -> Any:
    """Return a listener's table by message and then state, or a speaker's the other way round.

    `names` labels the lexicons, for an agent that has a table for each.
    """
    axes = [messages, states]
    if agent.startswith("S"):
        table, axes = table.swapaxes(-1, -2), axes[::-1]
    if agent == "L1_joint":
        return _nested(table.swapaxes(0, 1).tolist(), [axes[0], names, axes[1]])
    return _nested(table.tolist(), [names, *axes] if table.ndim == 3 else axes)


def _nested(table: list[Any], axes: Sequence[Sequence[str]]) -> Any:
    if len(axes) == 1:
        return dict(zip(axes[0], table, strict=True))
    return {name: _nested(part, axes[1:]) for name, part in zip(axes[0], table, strict=True)}
