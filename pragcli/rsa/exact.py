"""Computes RSA agents exactly. Every table holds log-probabilities, [..., messages, states]."""

from dataclasses import dataclass

import numpy as np

Table = np.ndarray
MESSAGES, STATES = -2, -1


def normalized(table: Table, axis: int) -> Table:
    return table - np.logaddexp.reduce(table, axis=axis, keepdims=True)


def scaled(table: Table, weight: float) -> Table:
    """Return the table times `weight`, keeping -inf even where the weight is zero."""
    return np.multiply(weight, table, out=np.full_like(table, -np.inf), where=np.isfinite(table))


@dataclass(frozen=True)
class Game:
    """Holds the prior, costs and rationality that all agents share."""

    prior: Table  # [states]
    costs: np.ndarray  # [messages]
    alpha: float = 1.0

    def listener(self, speaker: Table) -> Table:
        """Return L(state | message) ∝ S(message | state) P(state).

        Passing a lexicon as the speaker gives the literal listener.
        """
        return normalized(speaker + self.prior, STATES)

    def speaker(self, listener: Table) -> Table:
        """Return S(message | state) ∝ exp(α (log L(state | message) - cost)).

        Passing a lexicon as the listener gives the literal speaker.
        """
        return normalized(scaled(listener - self.costs[:, None], self.alpha), MESSAGES)

    def joint_listener(self, speakers: Table, lexicon_prior: Table) -> Table:
        """Return L(lexicon, state | message) as [lexicons, messages, states].

        `speakers` has one table for each lexicon.
        """
        joint = speakers + self.prior + lexicon_prior[:, None, None]
        return joint - np.logaddexp.reduce(np.logaddexp.reduce(joint), STATES, keepdims=True)

    def issue_speaker(
        self, listener: Table, cells: np.ndarray, beta: float, base: Table | None
    ) -> Table:
        """Return the speaker who wants the listener to find the target's cell of a partition.

        `cells` gives each state's cell. The literal speaker `base` keeps the result truthful and
        carries the costs.
        """
        # With the states sorted by cell, every cell is summed in one pass.
        order = np.argsort(cells, kind="stable")
        numbers, starts = np.unique(cells[order], return_index=True)
        own = np.searchsorted(numbers, cells)
        mass = np.logaddexp.reduceat(listener[:, order], starts, axis=STATES)[:, own]
        within = np.exp(listener - np.where(np.isfinite(mass), mass, 0))
        terms = -within * np.log(np.where(within > 0, within, 1))
        entropy = np.add.reduceat(terms[:, order], starts, axis=STATES)[:, own]
        utility = scaled(mass, 1 - beta) + beta * entropy
        if base is None:
            return self.speaker(utility)
        return normalized(scaled(utility, self.alpha) + base, MESSAGES)


def recurse(
    game: Game, lexicons: Table, lexicon_prior: Table, depth: int, speaker_first: bool
) -> dict[str, Table]:
    """Return every agent up to `depth`, in order of reasoning.

    With several lexicons, the agents below L1 have one table for each. L1 infers the lexicon with
    the state, and those above it reason about its belief in the state alone.
    """
    agents = {}
    if speaker_first:
        agents["S0"] = speakers = game.speaker(lexicons)
    else:
        agents["L0"] = game.listener(lexicons)
        agents["S1"] = speakers = game.speaker(agents["L0"])
    joint = game.joint_listener(speakers, lexicon_prior)
    if len(lexicons) > 1:
        agents["L1_joint"] = joint
    else:
        agents = {name: tables[0] for name, tables in agents.items()}
    agents["L1"] = listener = np.logaddexp.reduce(joint)
    for level in range(1 if speaker_first else 2, depth + 1):
        agents[f"S{level}"] = speaker = game.speaker(listener)
        if (above := level + speaker_first) <= depth:
            agents[f"L{above}"] = listener = game.listener(speaker)
    return agents
