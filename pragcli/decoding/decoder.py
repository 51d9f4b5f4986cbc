"""Each method as streams and an objective, and the decoding of a batch of trials."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor

from pragcli.core import limits
from pragcli.core.devices import retry_on_oom
from pragcli.core.errors import UserError
from pragcli.core.sequences import batched, grouped, seed_from
from pragcli.decoding import objectives
from pragcli.decoding.beam import Beam
from pragcli.decoding.frontier import Frontier, Stream
from pragcli.decoding.objectives import Objective
from pragcli.decoding.protocol import Speaker
from pragcli.decoding.rollouts import Sampler
from pragcli.decoding.search import LogitFilters, Sentences, search, unpadded
from pragcli.decoding.settings import WITHOUT_DISTRACTORS, Settings


class Game(Protocol):
    """What decoding reads of a trial."""

    @property
    def id(self) -> str: ...

    @property
    def candidates(self) -> Sequence[Hashable]:
        """The target, then the distractors."""

    @property
    def mates(self) -> Sequence[Hashable]:
        """The others in the target's cell. Only `issue` reads them."""


# Each sentence's log-score for each of its candidates.
Listen = Callable[[Sequence[str], Sequence[Sequence[Any]]], Sequence[Sequence[float]]]


@dataclass(frozen=True)
class DecodingModels:
    """The models that a method consults. `blind-is` has the blind speaker as its `speaker`."""

    speaker: Speaker
    blind: Speaker | None = None
    listen: Listen | None = None


@dataclass(frozen=True)
class Caption:
    text: str
    tokens: list[int]
    score: float
    log_prob: float  # under the emitter
    truncated: bool


@torch.inference_mode()
def decode(
    models: DecodingModels,
    trials: Sequence[Game],
    grid: Sequence[Settings],
    batch_size: int | None = None,
) -> list[list[Caption]]:
    """Caption every trial under each of one method's settings, encoding each batch only once."""
    found: dict[str, tuple[Caption, ...]] = {}
    rows = max(settings.rows for settings in grid)
    for alike in grouped(trials, lambda trial: (len(trial.candidates), len(trial.mates))).values():
        contexts = sum(len(each[0]) for _, each in streams_of(grid[0].method, models, alike[:1]))
        if contexts * rows > limits.TRIAL_ROWS:
            raise UserError(
                f"{rows} sentences in each of {contexts} contexts are more than the "
                f"{limits.TRIAL_ROWS:,} that a trial may have. Lower --beam or --samples."
            )
        usual = models.speaker.rows_at_once // (contexts * rows)
        decoded = retry_on_oom(partial(_decode_alike, models, alike, grid), batch_size, usual)
        found.update(zip((trial.id for trial in alike), decoded, strict=True))
    return [[found[trial.id][place] for trial in trials] for place in range(len(grid))]


def _decode_alike(
    models: DecodingModels, trials: Sequence[Game], grid: Sequence[Settings], size: int
) -> list[tuple[Caption, ...]]:
    """Each trial's caption under each setting, for trials with equally many contexts."""
    batches = (_decode_batch(models, batch, grid) for batch in batched(trials, size))
    return [captions for by_setting in batches for captions in zip(*by_setting, strict=True)]


def _decode_batch(
    models: DecodingModels, trials: Sequence[Game], grid: Sequence[Settings]
) -> Iterator[list[Caption]]:
    speaker, start = models.speaker, Frontier.start(streams_of(grid[0].method, models, trials))
    pools: dict[Settings, _Pool] = {}
    for settings in grid:
        max_length = settings.max_length or speaker.max_length
        filters = LogitFilters(speaker, start, max_length, settings.cut, settings.no_repeat)
        if settings.is_sampled:
            draw = settings.given(lam=1, alpha=1, samples=max(each.samples for each in grid))
            if draw not in pools:
                pools[draw] = _Pool(models, trials, start, filters, draw.samples, draw.seed)
            yield _best(speaker, pools[draw].samples, pools[draw].scores(settings))
        else:
            objective = _objective(settings, models, cell=1 + len(trials[0].mates))
            sentences = search(start, Beam(start, objective, filters, settings.beam))
            yield _best(speaker, sentences, sentences.score)


def streams_of(method: str, models: DecodingModels, trials: Sequence[Game]) -> list[Stream]:
    everything = [trial.candidates for trial in trials]
    emitter = (models.speaker, [candidates[:1] for candidates in everything])
    if method in (*WITHOUT_DISTRACTORS, "rs-listener"):
        return [emitter]
    if method == "issue":
        cells = [(t.candidates[0], *t.mates, *t.candidates[1:]) for t in trials]
        return [(models.speaker, cells)]
    if models.blind is not None:
        return [emitter, (models.blind, everything)]
    return [(models.speaker, everything)]


def _objective(settings: Settings, models: DecodingModels, cell: int = 1) -> Objective:
    lam, alpha = settings.lam, settings.alpha
    match settings.method:
        case "literal":
            return Objective(objectives.literal, only_falls=True)
        case "bounded-is":
            function = partial(objectives.bounded, lam=lam, cap=settings.cap)
            return Objective(function, only_falls=lam == 1, must_end=True)
        case "rsa":
            reset = settings.reset_prior
            function = partial(objectives.incremental_rsa, alpha=alpha, reset_prior=reset)
            return Objective(function, only_falls=True, per_token=True)
        case "issue":
            beta = settings.beta
            function = partial(objectives.issue_sensitive, alpha=alpha, beta=beta, cell=cell)
            return Objective(function, only_falls=True, per_token=True)
    contrast = objectives.introspective if models.blind is None else objectives.semi_blind
    return Objective(partial(contrast, lam=lam), only_falls=lam == 1)


class _Pool:
    """One draw of samples, which every λ and every smaller number of samples re-ranks."""

    def __init__(
        self,
        models: DecodingModels,
        trials: Sequence[Game],
        start: Frontier,
        filters: LogitFilters,
        count: int,
        seed: int,
    ) -> None:
        self._models, self._ends = models, filters.ends
        seeds = [seed_from(seed, trial.id) for trial in trials]
        self.samples = search(start, Sampler(start, filters, count, seeds))
        if models.listen is not None:
            drawn = self.samples.tokens.flatten(0, 1).tolist()
            texts = [models.speaker.text(unpadded(tokens)) for tokens in drawn]
            heard = models.listen(texts, [t.candidates for t in trials for _ in range(count)])
            self._heard = start.score.new_tensor(heard).unflatten(0, (-1, count)).mT  # [T, K, W]

    def scores(self, settings: Settings) -> Tensor:
        if settings.method == "rs-random":
            return self.samples.score[:, :1]  # the first draw is as random as any
        if settings.method == "consensus":
            return objectives.consensus(self.samples.tokens[:, : settings.samples], self._ends)
        if settings.method == "rs-listener":
            log_odds = objectives.evidence(self._heard)
            scores = objectives.trade(self.samples.score, log_odds, settings.lam)
        elif settings.method == "cyclic":  # its listener gives log B(source | sentence)
            scores = self.samples.score + settings.alpha * self._heard[:, 0]
        else:
            scores = _objective(settings, self._models).of_sentences(self.samples.likelihoods)
        return scores[:, : settings.samples]


def _best(speaker: Speaker, sentences: Sentences, scores: Tensor) -> list[Caption]:
    score, place = scores.max(dim=1)
    trials = torch.arange(len(place), device=place.device)
    columns = (
        [unpadded(tokens) for tokens in sentences.tokens[trials, place].tolist()],
        score.tolist(),
        sentences.likelihoods[trials, 0, place].tolist(),
        sentences.truncated[trials, place].tolist(),
    )
    if not all(map(math.isfinite, columns[1])):
        raise FloatingPointError("the speaker gave probabilities that are not numbers")
    return [Caption(speaker.text(row[0]), *row) for row in zip(*columns, strict=True)]
