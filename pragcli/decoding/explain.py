"""Why each word was chosen: its evidence for the target, and the words that it displaced."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from pragcli.core.sequences import batched, grouped
from pragcli.decoding.decoder import DecodingModels, TrialLike, streams_of
from pragcli.decoding.frontier import Frontier, Move
from pragcli.decoding.methods import evidence, introspective
from pragcli.decoding.protocol import Speaker
from pragcli.decoding.rollouts import ForcedDecoder
from pragcli.decoding.search import LogitFilters, search

END_MARK = "(end)"
_MOST_SUPPRESSED = 3


@dataclass(frozen=True)
class Word:
    text: str  # what the token adds to the caption, with its leading space
    evidence: float | None = None  # what it adds to e - d, in nats; None if it was given
    suppressed: list[str] = field(default_factory=list)  # likelier here, but less telling


@torch.inference_mode()
def explain(
    models: DecodingModels,
    trials: Sequence[TrialLike],
    captionings: Sequence[Sequence[Sequence[int]]],
) -> list[list[list[Word]]]:
    """Return the words of each trial's tokens, for each of several captionings of the trials."""
    speaker = models.speaker
    found: list[list[list[Word]]] = [[[] for _ in trials] for _ in captionings]
    for count, alike in grouped(range(len(trials)), lambda n: len(trials[n].candidates)).items():
        for batch in batched(alike, max(1, speaker.rows_at_once // (count + 1))):
            start = Frontier.start(streams_of(introspective, models, [trials[n] for n in batch]))
            for captions, explained in zip(captionings, found, strict=True):
                recorder = _EvidenceRecorder(models, start, [captions[n] for n in batch])
                search(start, recorder)
                for place, words in zip(batch, recorder.words, strict=True):
                    explained[place] = words
    return found


class _EvidenceRecorder(ForcedDecoder):
    def __init__(
        self, models: DecodingModels, start: Frontier, sentences: Sequence[Sequence[int]]
    ) -> None:
        self._speaker, self._sentences = models.speaker, sentences
        self._target = 0 if models.blind is None else 1  # among the contexts that are contrasted
        super().__init__(
            start, LogitFilters(self._speaker, start, max(map(len, sentences))), sentences
        )
        opening = self._speaker.text([])
        self.words = [[Word(opening)] if opening else [] for _ in sentences]

    def choose(self, frontier: Frontier) -> Move:
        move = super().choose(frontier)
        prefix, step = frontier.prefix[:, self._target :], frontier.step[:, self._target :]
        gains = (evidence(prefix[..., None] + step) - evidence(prefix)[..., None])[:, 0]
        likely = self._filters.apply(frontier, frontier.step[:, 0].clone())[:, 0]
        gain, chosen = gains.gather(1, move.tokens), likely.gather(1, move.tokens)
        displaced = likely.masked_fill((likely <= chosen) | (gains >= gain), -math.inf)
        best, tokens = displaced.topk(min(_MOST_SUPPRESSED, displaced.shape[1]))
        for row, trial in enumerate(frontier.trials.tolist()):
            if frontier.length < len(forced := self._sentences[trial]):
                before, rivals = forced[: frontier.length], tokens[row][best[row].isfinite()]
                suppressed = [_added(self._speaker, before, t).strip() for t in rivals.tolist()]
                text = _added(self._speaker, before, forced[frontier.length])
                self.words[trial].append(Word(text, round(gain[row].item(), 2), suppressed))
        return move


def _added(speaker: Speaker, before: Sequence[int], token: int) -> str:
    if token in speaker.end_tokens:
        return f" {END_MARK}"
    # Where a character takes several tokens, its first ones give no text yet.
    old, new = (
        speaker.text(t).rstrip("\N{REPLACEMENT CHARACTER}") for t in (before, [*before, token])
    )
    return new[len(old) :]
