"""These listeners reason about a speaker, or blend other listeners (Monroe et al. 2017)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from pragcli.core.progress import progress
from pragcli.core.records import Context
from pragcli.core.sequences import batched, distinct
from pragcli.models.listeners.protocol import Candidates, Listener

SAMPLES = 8  # for each candidate, in one set of alternatives
_RATIONALITY = 0.544
_TRIALS_AT_ONCE = 256

# Le ∝ La^0.509 Lb^0.491, with La ∝ L0^0.392 L1^0.608 and Lb ∝ L0^-0.15 L2^1.15.
BLEND = {"l0": 0.509 * 0.392 - 0.491 * 0.15, "l1": 0.509 * 0.608, "l2": 0.491 * 1.15}


@dataclass(frozen=True)
class SamplingListener:
    """The listener L2, which compares a sentence with alternatives that a speaker samples.

    L2 ∝ S1, where S1 ∝ L0^α is normalised over the sentence and those alternatives.
    """

    literal: Listener
    sample: Callable[[Sequence[Context], int], list[list[str]]]
    sets: int  # of alternatives, over which L2 is averaged

    def __call__(self, sentences: Sequence[str], candidates: Candidates) -> list[list[float]]:
        batches = batched(list(zip(sentences, candidates, strict=True)), _TRIALS_AT_ONCE)
        tracked = progress(batches, "The listener reasons", len(batches))
        return [scores for batch in tracked for scores in self._score_batch(batch)]

    def _score_batch(self, batch: Sequence[tuple[str, Sequence[Context]]]) -> list[list[float]]:
        contexts = list(dict.fromkeys(context for _, each in batch for context in each))
        samples = dict(zip(contexts, self.sample(contexts, self.sets * SAMPLES), strict=True))
        queries, places = distinct(
            [
                (text, tuple(each))
                for sentence, each in batch
                for text in (sentence, *(sample for context in each for sample in samples[context]))
            ]
        )
        literal = self.literal([text for text, _ in queries], [each for _, each in queries])
        rows, scores = (literal[place] for place in places), []
        for _, each in batch:
            table = np.array([next(rows) for _ in range(1 + len(each) * self.sets * SAMPLES)])
            utility = _RATIONALITY * log_softmax(table, axis=1)
            others = utility[1:].reshape(len(each), self.sets, SAMPLES, len(each))
            speaker = utility[0] - np.log(np.exp(utility[0]) + np.exp(others).sum(axis=(0, 2)))
            listener = np.logaddexp.reduce(log_softmax(speaker, axis=1)) - np.log(self.sets)
            scores.append(listener.tolist())
        return scores


def blended(
    listeners: Sequence[tuple[Listener, float]], sentences: Sequence[str], candidates: Candidates
) -> list[list[float]]:
    """Return the log of the listeners' product, each raised to the power of its weight."""
    weights = np.array([weight for _, weight in listeners])
    listener_scores = zip(*(listen(sentences, candidates) for listen, _ in listeners), strict=True)
    return [(weights @ np.array(scores)).tolist() for scores in listener_scores]
