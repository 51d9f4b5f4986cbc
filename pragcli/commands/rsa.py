"""The `rsa` command. It starts without torch."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pragcli.core import limits
from pragcli.core.errors import UserError, format_list, one_of, within
from pragcli.data.readers.lexicon import Lexicon, read_lexicon
from pragcli.rsa import exact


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
    if any(
        own and own != firsts
        for other in read
        for own, firsts in ((other.prior, first.prior), (other.costs, first.costs))
    ):
        raise UserError(
            f"Priors and costs are shared: put them in the first lexicon, {first.path}."
        )
    if lexicon_prior and len(lexicon_prior) != len(read):
        raise UserError(f"--lexicon-prior needs {len(read)} numbers, one for each lexicon.")
    game = exact.Game(_prior(first, prior or {}), _costs(first, costs or {}), alpha)
    with np.errstate(divide="ignore"):
        truth = np.log([lexicon.ordered_as(first) for lexicon in read])
    weights = _log_weights("--lexicon-prior", lexicon_prior or [1] * len(read))
    agents = exact.recurse(game, truth, weights, depth, start == "speaker")
    if issue:
        listener = agents[f"L{depth if start == 'speaker' else depth - 1}"]
        base = game.speaker(truth[0]) if base_term else None
        name = f"S{depth}^C" + ("+H" if beta else "")
        agents[name] = game.issue_speaker(listener, _cells(first, issue), beta, base)
    if not all(np.isfinite(np.exp(table)).all() for table in agents.values()):
        raise UserError("The numbers overflow. Lower --alpha or --depth.")
    stems = [lexicon.path.stem for lexicon in read]
    names = (
        stems if len(set(stems)) == len(stems) else [f"{s} ({n})" for n, s in enumerate(stems, 1)]
    )
    return {name: _labelled(name, np.exp(table), first, names) for name, table in agents.items()}


def _prior(lexicon: Lexicon, given: Mapping[str, float]) -> np.ndarray:
    weights = lexicon.prior | {one_of("--prior", s, lexicon.states): p for s, p in given.items()}
    if weights and (missing := [state for state in lexicon.states if state not in weights]):
        raise UserError(f"--prior leaves out {format_list(missing)}.")
    return _log_weights("The prior", [weights.get(state, 1) for state in lexicon.states])


def _costs(lexicon: Lexicon, given: Mapping[str, float]) -> np.ndarray:
    costs = lexicon.costs | {one_of("--cost", m, lexicon.messages): c for m, c in given.items()}
    for cost in costs.values():
        within("A cost", cost, 0, limits.COUNT)
    return np.array([costs.get(message, 0.0) for message in lexicon.messages])


def _log_weights(what: str, weights: Sequence[float]) -> np.ndarray:
    if not all(0 < weight < math.inf for weight in weights):
        raise UserError(f"{what} must be above 0 throughout; leave out what can't occur.")
    return np.log(weights)


def _cells(lexicon: Lexicon, issue: Sequence[Sequence[str]]) -> np.ndarray:
    listed = [
        (one_of("--issue", s, lexicon.states), n) for n, cell in enumerate(issue) for s in cell
    ]
    names = [state for state, _ in listed]
    if odd := [state for state in lexicon.states if names.count(state) != 1]:
        raise UserError(f"--issue must name every state once, and doesn't for {format_list(odd)}.")
    return np.array([dict(listed)[state] for state in lexicon.states])


def _labelled(agent: str, table: np.ndarray, lexicon: Lexicon, names: list[str]) -> Any:
    axes = [lexicon.messages, lexicon.states]
    if agent.startswith("S"):
        table, axes = table.swapaxes(-1, -2), axes[::-1]
    if agent == "L1_joint":
        return _nested(table.swapaxes(0, 1), [axes[0], names, axes[1]])
    return _nested(table, [names, *axes] if table.ndim == 3 else axes)


def _nested(table: np.ndarray, axes: Sequence[Sequence[str]]) -> Any:
    if not axes:
        return float(table)
    return {name: _nested(part, axes[1:]) for name, part in zip(axes[0], table, strict=True)}
