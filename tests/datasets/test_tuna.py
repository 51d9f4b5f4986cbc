import itertools
import math
import random

import pytest
import torch

from pragcli.core.records import Context, Trial
from pragcli.core.text import END, PAD, Vocabulary
from pragcli.datasets.tuna import read_tuna
from pragcli.decoding.decoder import DecodingModels, decode
from pragcli.decoding.rollouts import by_bayes
from pragcli.decoding.settings import Settings
from pragcli.metrics.sets import set_overlap
from pragcli.models.catalog import spec_of
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.inputs import InputReader
from pragcli.models.speakers.recurrent import RecurrentSpeaker
from tests.conftest import real_data

ENTITIES = ["a:1 b:1 c:1", "a:2 b:1 c:2", "a:1 b:2"]
VOCABULARY = Vocabulary.build(ENTITIES, 1, "attribute")
FOLD = 1


def random_speaker(model):
    torch.manual_seed(0)
    config = ModelConfig(
        model=model, symbols=VOCABULARY.symbols, unit="attribute", channels=4, folds=3
    )
    net = spec_of(config).network(config)
    for weights in net.parameters():
        weights.data.normal_()
    rows = [[*VOCABULARY.encode(entity)[:-1], PAD, PAD][:4] for entity in ENTITIES]
    features = torch.tensor([[[FOLD] * 4, *rows]])
    return RecurrentSpeaker(net, InputReader(lambda _: features, (), torch.device("cpu")))


def by_the_formulas(net):
    """Each message's probability, from the features written out one by one."""
    own, *rivals = (VOCABULARY.encode(entity)[:-1] for entity in [*ENTITIES, ""])
    messages = [m for size in (1, 2, 3) for m in itertools.combinations(own, size)]

    def form(message):
        types = itertools.combinations_with_replacement(net.types[list(message)].tolist(), 2)
        return (
            sum(net.together[FOLD][pair] for pair in types) + net.lengths[FOLD, len(message)]
        ).item()

    def normalized(weights):
        return {message: weight / sum(weights.values()) for message, weight in weights.items()}

    def literal(entity):
        pairs = {m: sum(net.pairs[FOLD, a, b].item() for a in entity for b in m) for m in messages}
        return normalized({m: math.exp(pairs[m] + form(m)) for m in messages})

    if net.config.model == "learned-s0":
        return literal(own)
    listener = {m: literal(own)[m] / sum(literal(e)[m] for e in (own, *rivals)) for m in messages}
    return normalized({m: listener[m] * math.exp(form(m)) for m in messages})


@pytest.mark.parametrize("model", ["learned-s0", "learned-s1"])
def test_the_speaker_equals_the_formulas_and_the_search_finds_its_best(model):
    speaker, target = random_speaker(model), Context("target")
    expected = {VOCABULARY.decode(m): p for m, p in by_the_formulas(speaker.net).items()}
    listener_scores = by_bayes(speaker, list(expected), [[target]] * len(expected))
    assert [math.exp(score) for [score] in listener_scores] == pytest.approx(
        list(expected.values()), rel=1e-3
    )

    def expected_dice(message):
        dice = set_overlap([message] * len(expected), [[other] for other in expected])["dice"]
        return dice.rows @ list(expected.values())

    for settings, merit in (
        (Settings("literal", beam=20), expected.get),
        (Settings("consensus", samples=1000), expected_dice),
    ):
        [[caption]] = decode(DecodingModels(speaker), [Trial(id="t", target=target)], [settings])
        assert caption.text == max(expected, key=merit)
    assert caption.score == pytest.approx(expected_dice(caption.text), abs=0.03)


def test_an_example_teaches_every_fold_but_its_own():
    speaker = random_speaker("learned-s1")
    tokens = torch.tensor([[*VOCABULARY.encode("a:1 b:2 c:1")[:-1], END]])
    speaker.net.training_likelihoods(speaker.inputs([Context("t")]), tokens).sum().backward()
    for weights in speaker.net.parameters():
        assert weights.grad.flatten(1).any(dim=1).tolist() == [True, False, True]


@pytest.mark.parametrize("model", ["published-s0", "published-s1"])
def test_the_published_recipe_equals_its_formulas_and_keeps_to_its_folds(model):
    net, read = (speaker := random_speaker(model)).net, speaker.inputs
    own, *rivals = (VOCABULARY.encode(entity)[:-1] for entity in [*ENTITIES, ""])
    messages = [m for size in (1, 2, 3) for m in itertools.combinations(own, size)]

    def score(entity, message):
        said, unsaid = (
            net.types[[a for a in own if (a in message) == x]].tolist() for x in (True, False)
        )
        pairs = itertools.combinations_with_replacement
        total = sum(net.pairs[FOLD, a, b] for a in entity for b in message)
        total += sum(net.together[FOLD][pair] for pair in pairs(said, 2))
        total += sum(net.absent[FOLD][pair] for pair in pairs(unsaid, 2))
        total += sum(net.one_absent[FOLD][pair] for pair in itertools.product(said, unsaid))
        return (total + net.lengths[FOLD, len(message)]).item()

    literal = torch.tensor([[score(e, m) for m in messages] for e in (own, *rivals)]).softmax(dim=1)
    expected = literal[0] / literal.sum(dim=0) if model == "published-s1" else literal[0]
    found = by_bayes(
        speaker, list(map(VOCABULARY.decode, messages)), [[Context("t")]] * len(messages)
    )
    torch.testing.assert_close(
        torch.tensor(found)[:, 0].exp(), expected / expected.sum(), rtol=1e-3, atol=1e-5
    )

    inputs, tokens = read([Context("t")]), torch.tensor([VOCABULARY.encode("a:1 c:1")])
    net.training_loss(inputs, tokens, lambda: inputs, 0.01).backward()
    for weights in net.parameters():
        assert weights.grad.flatten(1).any(dim=1).tolist() == [True, False, True]


def test_dice_worked_out_on_paper():
    scores = set_overlap(["a b", "b a", "c"], [["a c d"], ["a b"], ["d"]])
    assert scores["dice"].rows.tolist() == [0.4, 1, 0] and scores["exact"].rows.tolist() == [
        0,
        1,
        0,
    ]


def write_trials(folder, count):
    """People name the type, and the colour if it is red."""
    rng = random.Random(0)
    folder.mkdir()

    def attributes(entity):
        return "".join(f'<ATTRIBUTE NAME="{k}" VALUE="{v} "/>' for k, v in entity.items())

    values = {"type": ("desk", "fan"), "colour": ("red", "grey"), "size": ("large", "small")}
    for number in range(count):
        scene = [{name: rng.choice(each) for name, each in values.items()} for _ in range(3)]
        said = {k: v for k, v in scene[1].items() if k == "type" or v == "red"}
        entities = "".join(
            f'<ENTITY TYPE="{role}">{attributes(entity)}</ENTITY>'
            for role, entity in zip(("distractor", "target", "distractor"), scene, strict=True)
        )
        (folder / f"s{number}.xml").write_text(
            '<!DOCTYPE TRIAL SYSTEM "absent.dtd"><TRIAL DOMAIN="furniture">'
            f"<DOMAIN>{entities}</DOMAIN><ATTRIBUTE-SET>{attributes(said)}</ATTRIBUTE-SET></TRIAL>"
        )
    return folder


def test_tuna_goes_through_the_shared_commands(pragcap, tmp_path):
    pragcap("prep-tuna", folder := write_trials(tmp_path / "tuna", 60))
    assert pragcap.json("train")["name"] == "furniture-s1"
    pragcap("decode", "--method", "literal", "--out", out := tmp_path / "caption.jsonl")
    scores = pragcap.json("score", out, "--save-as", "s1")["metrics"]
    assert scores["dice"]["value"] == scores["exact"]["value"] == 100
    [sweep] = pragcap.json("sweep-lambda", "--split", "test", "--lambda", "0,1")["sweeps"]
    assert sweep["best"]["settings"]["lam"] == 1
    pragcap("report", "--limit", 2)
    (folder / "s3.xml").write_text("<TRIAL>")
    assert "s3.xml is not valid XML" in pragcap.error("prep-tuna", folder)


def test_the_real_corpus():
    items, trials = read_tuna(real_data("tuna"), 0)
    assert {name: len(each) for name, each in trials.items()} == {"furniture": 420, "people": 360}
    assert {a for item in items for a in item.attributes if "age" in a} == {"age:old", "age:young"}
    folds = {item.id: item.fold for item in items}
    assert all(folds[rival] != item.fold for item in items for rival in item.among)
