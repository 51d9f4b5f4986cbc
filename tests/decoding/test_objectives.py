"""The objectives beyond the paper's, each against a slow, direct computation."""

import math
from functools import partial
from itertools import pairwise

import pytest

from pragcli.decoding.decoder import DecodingModels, decode
from pragcli.decoding.rollouts import by_bayes
from pragcli.decoding.settings import Settings
from tests.decoding.table_speakers import END, GAMES, SIZE, Game, TableSpeaker, every_sentence
from tests.decoding.test_search import EXHAUSTIVE, captions, fixed_speaker

ISSUES = [Game(0, (1, 2), (3, 4)), Game(5, (6,), (7,)), Game(2, (0, 1), ())]


def normalized(weights):
    return [weight / sum(weights) for weight in weights]


def assert_finds_the_best(speaker, games, score, sentences=None, **options):
    found = captions(speaker, beam=EXHAUSTIVE, games=games, **options)
    for game, caption in zip(games, found, strict=True):
        best = max(sentences or every_sentence(), key=partial(score, game))
        assert caption.tokens == best
        assert caption.score == pytest.approx(score(game, best), abs=1e-4)


@pytest.mark.parametrize(("lam", "cap"), [(0.2, 1), (0.5, 3), (0.1, 100), (0.4, 0)])
def test_bounded_is(lam, cap):
    speaker = TableSpeaker(5)

    def score(game, tokens):
        bounded = min(speaker.evidence(game, tokens), cap)
        return lam * speaker.likelihood(game.target, tokens) + (1 - lam) * bounded

    ended = [tokens for tokens in every_sentence() if tokens[-1] == END]
    assert_finds_the_best(speaker, GAMES, score, ended, method="bounded-is", lam=lam, cap=cap)


def test_bounded_is_stops_once_the_listener_is_sure():
    speaker = fixed_speaker([1e-9, 0.4, 1e-9, 0.4, 0.1, 0.1], [1e-9, 0.4, 1e-9, 0.1, 0.4, 0.1])
    options = {"lam": 0.3, "beam": 3, "max_length": 12, "games": [Game(0, (1,))]}
    assert captions(speaker, "is", **options)[0].tokens == [3] * 12
    assert captions(speaker, "bounded-is", cap=4, **options)[0].tokens == [3, 3, 3, END]


@pytest.mark.parametrize("reset", [False, True])
@pytest.mark.parametrize("alpha", [0, 1, 5])
def test_incremental_rsa(alpha, reset):
    speaker = TableSpeaker(6)

    def score(game, tokens):
        belief, total = [1] * len(game.candidates), 0
        for place, token in enumerate(tokens):
            s0 = [speaker.next_probabilities(w, tokens[:place]) for w in game.candidates]
            listener = [
                normalized([row[u] * p for row, p in zip(s0, belief, strict=True)])
                for u in range(SIZE)
            ]
            s1 = normalized([s0[0][u] * listener[u][0] ** alpha for u in range(SIZE)])
            total += math.log(s1[token])
            belief = belief if reset else listener[token]
        return total

    assert_finds_the_best(speaker, GAMES, score, method="rsa", alpha=alpha, reset_prior=reset)


@pytest.mark.parametrize(("alpha", "beta"), [(10, 0), (10, 0.4), (2, 1)])
def test_issue_sensitive_rsa(alpha, beta):
    speaker = TableSpeaker(7)

    def score(game, tokens):
        cell, total = (game.target, *game.mates), 0
        for place, token in enumerate(tokens):
            s0 = [speaker.next_probabilities(w, tokens[:place]) for w in (*cell, *game.distractors)]
            weights = []
            for u in range(SIZE):
                inside = normalized([row[u] for row in s0])[: len(cell)]
                entropy = -sum(p * math.log(p) for p in normalized(inside))
                utility = (1 - beta) * math.log(sum(inside)) + beta * entropy
                weights.append(s0[0][u] * math.exp(alpha * utility))
            total += math.log(normalized(weights)[token])
        return total

    assert_finds_the_best(speaker, ISSUES, score, method="issue", alpha=alpha, beta=beta)


@pytest.mark.parametrize("size", [1, 2])
def test_blocking_repeats_equals_a_search_among_sentences_without_any(size):
    speaker = TableSpeaker(8)

    def runs(tokens):
        return tokens if size == 1 else list(pairwise(tokens))

    def score(game, tokens):
        return speaker.evidence(game, tokens)

    allowed = [
        tokens for tokens in every_sentence(5) if len(set(runs(tokens))) == len(runs(tokens))
    ]
    options = {"lam": 0, "max_length": 5}
    assert_finds_the_best(speaker, GAMES, score, allowed, method="is", no_repeat=size, **options)
    [free] = decode(DecodingModels(speaker), GAMES, [Settings("is", **options)])
    assert any(caption.tokens not in allowed for caption in free)


def test_a_speaker_listens_by_its_likelihoods():
    speaker, candidates = TableSpeaker(), [(0, 1), (2, 3, 4), (1, 0)]
    heard = by_bayes(speaker, ["3 4", "5", "4 4 4"], candidates)
    assert heard[1] == pytest.approx([speaker.likelihood(c, [5, END]) for c in (2, 3, 4)])
    assert heard[2] == pytest.approx([speaker.likelihood(c, [4, 4, 4, END]) for c in (1, 0)])
