"""The parts of `risk`, against plain forward passes, enumeration and published formulas."""

import itertools

import numpy as np
import pytest
import torch
from scipy.special import expit

from pragcli.core.records import Context
from pragcli.models.speakers.pretrained.reading import read_sentences
from pragcli.risk import signals
from pragcli.risk.backing_off import backed_off
from pragcli.risk.calibrating import fit_calibration, held_out_risks, quality
from pragcli.risk.choosing import Candidate, best_first
from pragcli.risk.estimator import Risk, any_false, shipped_weights
from pragcli.risk.questions import answered
from pragcli.risk.words import find_claims
from tests.models.test_families import Family, photos  # noqa: F401


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return Family("idefics3", tmp_path_factory.mktemp("idefics3"))


def test_sentences_read_together_are_read_as_each_alone(family, photos):  # noqa: F811
    sentences = [[40, 41, 42], [40, 41, 43, 44], [45], [40, 41], [40, 41, 42]]
    readings = read_sentences(family.speaker.start([Context(str(photos[0]))]), sentences, 1)
    for tokens, reading in zip(sentences, readings, strict=True):
        inputs = dict(family.inputs(photos[0]))
        inputs["input_ids"] = torch.cat([inputs["input_ids"], torch.tensor([tokens])], dim=1)
        inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
        with torch.inference_mode():
            plain = family.model(**inputs, output_hidden_states=True)
        before = torch.distributions.Categorical(logits=plain.logits[0, -len(tokens) - 1 : -1])
        expected = (
            before.log_prob(torch.tensor(tokens)),
            before.entropy(),
            before.logits.amax(dim=-1),
            plain.hidden_states[1][0, -len(tokens) :],
        )
        torch.testing.assert_close(tuple(reading), expected, atol=1e-4, rtol=1e-4)


def test_any_text_has_the_signals_that_the_weights_name(family, photos, monkeypatch):  # noqa: F811
    monkeypatch.setattr(signals, "PROBED_LAYER", 1)
    inspector = signals.Inspector(
        family.speaker, lambda _, asked, answers: torch.full((len(asked), len(answers)), -4)
    )
    texts = ["A photo of a red hat.", "A photo of ", "İki kedi", "猫 🐈", "...", "word " * 3000]
    found = inspector.signals(Context(str(photos[0])), texts)
    assert [len(each.claims) for each in found[:5]] == [2, 0, 2, 1, 0]
    assert all(len(each.claims) == len(each.values) == len(each.hidden) for each in found)
    assert found[0].values[0].keys() == shipped_weights().signals.keys()
    hat = family.speaker.tokens_with_spans("A photo of a red hat", 11)[0]
    before, after = (family.likelihood(photos[0], tokens) for tokens in (hat[:-3], hat))
    assert found[0].values[1]["log_prob"] == pytest.approx(after - before, abs=1e-3)


def test_each_claim_has_its_kind_and_its_phrase():
    caption = 'A photo of two red cars standing near a "Stop" sign.'
    assert [(c.word, c.kind, caption[slice(*c.phrase)]) for c in find_claims(caption)] == [
        ("two", "count", "two red cars"),
        ("red", "colour", "two red cars"),
        ("cars", "plural", "two red cars"),
        ("standing", "action", "standing"),
        ("near", "position", "near"),
        ("stop", "name", '"Stop" sign'),
        ("sign", "thing", '"Stop" sign'),
    ]


@pytest.mark.parametrize(
    ("caption", "word", "forms"),
    [
        ("A man in a hat riding a horse.", "riding", ["A man in a hat."]),
        ("A photo of a black and white umbrella.", "white", ["A photo of an umbrella."]),
        ("A photo of an orange cat.", "orange", ["A photo of a cat."]),
        ("A man in red on a bench.", "red", ["A man."]),
        ("Two dogs on a lawn.", "two", ["Dogs on a lawn."]),
        ("A photo of a cow in a field.", "cow", ["A photo of an animal in a field."]),
        ("A pair of orange shoes that are wet.", "shoes", ["An orange shoe that is wet."]),
        ("A photo of grey sandals on a mat.", "sandals", ["A photo of a grey sandal on a mat."]),
        ("A pair of jeans.", "jeans", []),
        ("Black gloves that have fur.", "gloves", ["A black glove that has fur."]),
        ("Several shoes.", "shoes", []),
        ("Two shoes.", "shoes", []),
        ("Jeans and shoes.", "shoes", []),
        ("Shoes in their box.", "shoes", []),
        ("A TV mounted.", "tv", []),
        ("A man with no red hat.", "red", ["A man."]),
        ("A two story house.", "two", []),
        ("A number 7 jersey.", "7", []),
        ("A light brown and dark blue bag.", "blue", ["A bag."]),
        ("A black uniform.", "black", ["A uniform."]),
        ("A photo of a leather armchair.", "leather", ["A photo of an armchair."]),
        ("A photo of a Calvin Klein brand bag.", "klein", ["A photo of a bag."]),
        ("A photo of a very old door.", "old", []),
        ("A photo of an ice cream.", "ice", []),
        ("A photo of a man and his dog.", "man", []),
        ("A photo of a dog bowl.", "dog", []),
        ("A photo of a hot dog.", "dog", []),
        ('A box that says "Two Men".', "two", []),
        ('A box with the words "Green Tea".', "tea", ["A box."]),
    ],
)
def test_backing_off(caption, word, forms):
    [claim] = [each for each in find_claims(caption) if each.word == word]
    assert backed_off(caption, claim) == forms


def test_a_verb_or_a_pair_of_jeans_is_no_plural():
    claims = find_claims("A man holds a pair of jeans, a glass and pizzas, and a sign that says hi")
    assert [claim.word for claim in claims if claim.kind == "plural"] == ["pizzas"]


def test_each_claim_is_weighed_by_the_answers_that_deny_it():
    said = {
        "how many cats are there?": {"1": 0.5, "2": 0.3, "3": 0.1},
        "what color are the cats?": {"gray": 0.8},
        "is this two grey cats on a mat?": {"yes": 0.4},
        "is there a mat?": {"yes": 0.9},
    }

    def ask(questions, answers):
        assert len(set(questions)) == len(questions)
        return torch.tensor([[said.get(q, {}).get(a, 0) for a in answers] for q in questions]).log()

    found, _ = answered(ask, ["A photo of two grey cats on a mat.", "Two grey cats."])
    assert [{k: round(np.exp(v), 3) for k, v in each.items() if v} for each in found] == [
        {"number": 0.7},
        {"shade": 0.2},
        {"several": 0.6},
        {"phrase": 0.6},
        {"phrase": 0.6, "present": 0.1},
    ]


def test_of_two_safe_and_distinct_captions_the_one_that_fits_better_wins():
    facts = {"A boy.": (0.01, 2), "A boy with a cake.": (0.03, 12), "A boy eating.": (0.4, 14)}

    def assess(texts):
        return [Candidate(t, 0.99, facts[t][1], Risk(facts[t][0], 0, None, None)) for t in texts]

    ranked = best_first(list(facts), assess, bool)
    assert [each.text for each in ranked] == ["A boy with a cake.", "A boy.", "A boy eating."]


def test_a_caption_is_false_if_any_word_is():
    chances = expit(log_odds := np.array([-2, 0.5, -4]))
    outcomes = [np.array(each) for each in itertools.product([False, True], repeat=3) if any(each)]
    total = sum(np.where(each, chances, 1 - chances).prod() for each in outcomes)
    assert expit(any_false(log_odds)) == pytest.approx(total)


def test_a_fit_finds_the_curve_that_drew_the_labels():
    random = np.random.default_rng(0)
    log_odds = random.normal(size=6000)
    is_false = random.random(6000) < expit(2 * log_odds - 1)
    fitted = fit_calibration(log_odds, is_false)
    assert (fitted.slope, fitted.intercept) == pytest.approx((2, -1), abs=0.12)
    for third in quality(held_out_risks(log_odds, is_false), is_false)["thirds"]:
        assert third["predicted"] == pytest.approx(third["false"], abs=2.5)


def test_the_area_and_its_error_are_those_of_hanley_and_mcneil():
    """Their example of 1982 has 58 normal and 51 abnormal scans, rated from 1 to 5."""
    ratings = np.repeat([1, 2, 3, 4, 5] * 2, [33, 6, 6, 11, 2, 3, 2, 2, 11, 33])
    found = quality(ratings / 5, [False] * 58 + [True] * 51)
    assert (found["auc"], found["auc_sem"]) == pytest.approx((0.893, 0.032), abs=0.0015)
