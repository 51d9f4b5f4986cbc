"""Checks lexicons and the options of `rsa`, and turns them into the arrays of exact RSA."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from pragcli.core import limits
from pragcli.core.errors import UserError, format_list, one_of, within
from pragcli.rsa import exact
from pragcli.rsa.lexicon import Lexicon
from pragcli.rsa.options import RsaOptions


def lexicon_game(
    lexicons: Sequence[Lexicon], options: RsaOptions
) -> tuple[exact.Game, exact.Table, exact.Table]:
    """Return the game, the lexicons' log truth values, and the lexicons' log weights."""
    first = lexicons[0]
    if any(
        own and own != firsts
        for other in lexicons
        for own, firsts in ((other.prior, first.prior), (other.costs, first.costs))
    ):
        raise UserError(
            f"Priors and costs are shared: put them in the first lexicon, {first.path}."
        )
    game = exact.Game(_prior(first, options.prior), _costs(first, options.costs), options.alpha)
    with np.errstate(divide="ignore"):
        truth = np.log([lexicon.ordered_as(first) for lexicon in lexicons])
    weights = _log_weights("`lexicon_prior`", options.lexicon_prior or [1] * len(lexicons))
    return game, truth, weights


def lexicon_names(lexicons: Sequence[Lexicon]) -> list[str]:
    """Return the lexicons' file names without suffixes, numbered if any two are the same."""
    stems = [lexicon.path.stem for lexicon in lexicons]
    numbered = [f"{stem} ({number})" for number, stem in enumerate(stems, 1)]
    return stems if len(set(stems)) == len(stems) else numbered


def _spelled(option: str, typed: Iterable[str], names: Sequence[str]) -> list[str]:
    """Return the lexicon's own spelling of each typed name, without a search for each."""
    known = {name.lower(): name for name in names} | {name: name for name in names}
    return [known.get(t) or known.get(t.strip().lower()) or one_of(option, t, names) for t in typed]


def _by_name(option: str, given: Mapping[str, float], names: Sequence[str]) -> dict[str, float]:
    return dict(zip(_spelled(option, given, names), given.values(), strict=True)) if given else {}


def _prior(lexicon: Lexicon, given: Mapping[str, float]) -> np.ndarray:
    weights = lexicon.prior | _by_name("`prior`", given, lexicon.states)
    if weights and (missing := [state for state in lexicon.states if state not in weights]):
        raise UserError(f"`prior` leaves out {format_list(missing)}.")
    return _log_weights("The prior", [weights.get(state, 1) for state in lexicon.states])


def _costs(lexicon: Lexicon, given: Mapping[str, float]) -> np.ndarray:
    costs = lexicon.costs | _by_name("`costs`", given, lexicon.messages)
    for cost in costs.values():
        within("A cost", cost, 0, limits.COUNT)
    return np.array([costs.get(message, 0.0) for message in lexicon.messages])


def _log_weights(what: str, weights: Sequence[float]) -> np.ndarray:
    if not all(0 < weight < math.inf for weight in weights):
        raise UserError(f"{what} must be above 0 throughout; leave out what can't occur.")
    return np.log(weights)


def issue_cells(lexicon: Lexicon, issue: Sequence[Sequence[str]]) -> np.ndarray:
    """Return the number of each state's cell. The issue must name every state once."""
    names = _spelled("`issue`", (state for cell in issue for state in cell), lexicon.states)
    counts = Counter(names)
    if odd := [state for state in lexicon.states if counts[state] != 1]:
        raise UserError(f"`issue` must name every state once, and doesn't for {format_list(odd)}.")
    numbers = (number for number, cell in enumerate(issue) for _ in cell)
    cells = dict(zip(names, numbers, strict=True))
    return np.array([cells[state] for state in lexicon.states])
