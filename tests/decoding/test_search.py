import math
from collections import Counter

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pragcli.decoding import search
from pragcli.decoding.decoder import DecodingModels, decode
from pragcli.decoding.frontier import Frontier
from pragcli.decoding.rollouts import Sampler, likelihoods
from pragcli.decoding.settings import Settings
from tests.decoding.table_speakers import (
    BANNED,
    END,
    GAMES,
    SIZE,
    START,
    WORDS,
    Game,
    TableSpeaker,
    every_sentence,
)

EXHAUSTIVE = 200
quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def captions(
    speaker, method, lam=None, beam=None, *, games=GAMES, blind=None, batch_size=None, **options
):
    grid = [Settings(method, lam=lam, beam=beam, **options)]
    return decode(DecodingModels(speaker, blind), games, grid, batch_size)[0]


def introspective(speaker, contrasting, game, lam):
    def score(tokens):
        fluency = speaker.likelihood(game.target, tokens)
        return lam * fluency + (1 - lam) * contrasting.evidence(game, tokens)

    return score


def fixed_speaker(*rows):
    """Each context's next token is independent of the sentence so far."""
    table = torch.tensor(rows).log()
    return TableSpeaker(tables=table[:, None, None].expand(-1, SIZE, SIZE, -1))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("lam", [0, 0.3, 0.7, 1])
@pytest.mark.parametrize("method", ["is", "semi-blind-is"])
def test_a_wide_beam_equals_exhaustive_search(method, lam, seed):
    speaker = TableSpeaker(seed)
    blind = TableSpeaker(seed + 100) if method == "semi-blind-is" else None
    found = captions(speaker, method, lam, EXHAUSTIVE, blind=blind)
    for game, caption in zip(GAMES, found, strict=True):
        score = introspective(speaker, blind or speaker, game, lam)
        best = max(every_sentence(), key=score)
        assert caption.tokens == best
        assert caption.score == pytest.approx(score(best), abs=1e-4)
        assert caption.truncated == (best[-1] != END)


@quick
@given(seed=st.integers(0, 999), beam=st.integers(1, 6))
def test_lambda_one_is_the_literal_speaker(seed, beam):
    speaker = TableSpeaker(seed)
    literal = captions(speaker, "literal", beam=beam, max_length=8)
    assert captions(speaker, "is", 1, beam, max_length=8) == literal


@quick
@given(
    seed=st.integers(0, 999),
    method=st.sampled_from(["is", "rs"]),
    lam=st.floats(0, 1),
    width=st.integers(1, 6),
    cut=st.sampled_from([0, 0.2, 1]),
)
def test_scores_equal_a_fresh_rescoring_at_any_batch_size(seed, method, lam, width, cut):
    speaker = TableSpeaker(seed)
    options = {"beam": width, "samples": width, "cut": cut, "max_length": 7}
    found = captions(speaker, method, lam, **options)
    alone = captions(speaker, method, lam, batch_size=1, **options)
    assert [c.tokens for c in found] == [c.tokens for c in alone]
    for game, caption in zip(GAMES, found, strict=True):
        expected = introspective(speaker, speaker, game, lam)(caption.tokens)
        assert caption.score == pytest.approx(expected, abs=1e-4)
        assert caption.log_prob == pytest.approx(
            speaker.likelihood(game.target, caption.tokens), abs=1e-4
        )
        assert caption.text
        assert set(caption.tokens) <= {*WORDS, END}


def test_beam_one_is_greedy():
    speaker = TableSpeaker(4)
    found = captions(speaker, "literal", beam=1, max_length=9)
    for game, caption in zip(GAMES, found, strict=True):
        tokens = []
        while len(tokens) < 9 and END not in tokens:
            chances = speaker.next_probabilities(game.target, tokens)
            tokens.append(max((*WORDS, END) if tokens else WORDS, key=chances.__getitem__))
        assert caption.tokens == tokens


def test_a_caption_that_never_ends_is_marked_truncated():
    speaker = fixed_speaker([0.01, 1e-9, 0.01, 0.9, 0.05, 0.03])
    [caption] = captions(speaker, "literal", beam=2, max_length=5, games=[Game(0, ())])
    assert (caption.tokens, caption.truncated) == ([3] * 5, True)


def test_banned_tokens_are_not_said_however_telling():
    speaker = fixed_speaker([0.4, 0.1, 0.4, 0.05, 0.03, 0.02], [1e-9, 0.1, 1e-9, 0.3, 0.3, 0.3])
    [caption] = captions(speaker, "is", 0, games=[Game(0, (1,))])
    assert caption.tokens == [3, END]
    assert caption.score == pytest.approx(math.log(0.05 / 0.3))
    assert not {START, BANNED} & set(caption.tokens)


def test_the_cut_keeps_out_a_telling_but_implausible_word():
    speaker = fixed_speaker([1e-9, 0.4, 1e-9, 0.5, 0.09, 0.01], [1e-9, 0.4, 1e-9, 0.58, 0.02, 1e-6])
    options = {"games": [Game(0, (1,))], "max_length": 1}
    said = [captions(speaker, "is", 0, cut=cut, **options)[0].tokens for cut in (0, 0.1, 0.5)]
    assert said == [[5], [4], [3]]


def test_finished_trials_that_linger_as_on_a_gpu_do_not_change(monkeypatch):
    speaker = TableSpeaker(1)
    grid = [Settings(method, lam=0.2, beam=2, max_length=12) for method in ("is", "rs")]
    expected = [decode(DecodingModels(speaker), GAMES, [settings]) for settings in grid]
    monkeypatch.setattr(search, "_steps_between_syncs", lambda frontier: 5)
    assert [decode(DecodingModels(speaker), GAMES, [settings]) for settings in grid] == expected


def test_each_context_is_encoded_once_for_a_whole_sweep():
    speaker = TableSpeaker()
    grid = [Settings("is", lam=lam) for lam in (0.2, 0.6)]
    swept = decode(DecodingModels(speaker), GAMES[:2], grid, batch_size=2)
    assert speaker.started == [[0, 1]]
    assert swept == [captions(speaker, "is", lam, games=GAMES[:2]) for lam in (0.2, 0.6)]


def draw(speaker, count, max_length):
    start = Frontier.start([(speaker, [[0]])])
    filters = search.LogitFilters(speaker, start, max_length)
    drawn = search.search(start, Sampler(start, filters, count, [7])).tokens[0].tolist()
    return [[token for token in tokens if token >= 0] for tokens in drawn]


def test_samples_follow_the_speaker():
    speaker = fixed_speaker([0.1, 0.2, 0.1, 0.3, 0.2, 0.1])
    counts = Counter(map(tuple, draw(speaker, 8000, 2)))
    assert counts[3, END] / 8000 == pytest.approx(0.3 / 0.6 * 0.2 / 0.8, abs=0.015)
    assert counts[5, 3] / 8000 == pytest.approx(0.1 / 0.6 * 0.3 / 0.8, abs=0.015)


def test_one_pool_serves_every_number_of_samples():
    speaker = TableSpeaker(2)
    assert draw(speaker, 30, 6)[:5] == draw(speaker, 5, 6)
    grid = [Settings("rs", lam=lam, samples=count) for lam in (0.1, 0.9) for count in (3, 40)]
    separate = [decode(DecodingModels(speaker), GAMES, [settings])[0] for settings in grid]
    assert decode(DecodingModels(speaker), GAMES, grid) == separate


def test_many_samples_find_the_best_sentence():
    speaker = TableSpeaker(3)
    found = captions(speaker, "rs", 0.7, samples=1000, max_length=2)
    for game, caption in zip(GAMES, found, strict=True):
        score = introspective(speaker, speaker, game, 0.7)
        assert caption.tokens == max(every_sentence(2), key=score)


def test_reranking_by_a_listener_uses_its_log_odds():
    def fives(sentences, candidates):
        return [[2.0 * sentence.count("5"), 0.5] for sentence in sentences]

    speaker, grid = TableSpeaker(), [Settings("rs-listener", lam=0.25, samples=1000, max_length=2)]
    [[caption]] = decode(DecodingModels(speaker, listen=fives), GAMES[:1], grid)

    def score(tokens):
        return 0.25 * speaker.likelihood(0, tokens) + 0.75 * (2 * tokens.count(5) - 0.5)

    assert caption.score == pytest.approx(max(map(score, every_sentence(2))), abs=1e-4)


def test_following_sentences_gives_their_likelihoods():
    speaker, sentences = TableSpeaker(), [[3, END], [4, 5, 5, 3, END], [5, 4]]
    contexts = [[0, 1], [2, 0], [3, 3]]
    expected = [
        [speaker.likelihood(context, tokens) for context in each]
        for tokens, each in zip(sentences, contexts, strict=True)
    ]
    torch.testing.assert_close(
        likelihoods([(speaker, contexts)], sentences), torch.tensor(expected)
    )
