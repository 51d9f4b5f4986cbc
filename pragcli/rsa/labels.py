"""Turns an agent's table into nested dictionaries, keyed by message and state."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def labelled(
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
