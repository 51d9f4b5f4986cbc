"""The methods of docs/truth.md, and what `describe` says of its own captions."""

import math
import shutil

import pytest
import torch
import transformers as hf
from PIL import Image

import pragcli
from pragcli.collection.confidence import LISTENER_TEMPERATURE
from pragcli.core.records import Context
from pragcli.decoding.decoder import DecodingModels, decode
from pragcli.decoding.settings import Settings
from pragcli.models.encoding_cache import EncodingCache
from pragcli.models.hub import HubModel
from pragcli.models.listeners.yes_no import YesNoListener
from pragcli.run.cache import Cache
from tests import tiny_captioners
from tests.models.test_families import ASKED, Family, photos  # noqa: F401
from tests.models.test_pretrained import CPU, locate, trial

# The chance of each word after the one before. "red" and "grass" are what a listener would like.
NEXT = {
    None: {"dog": 0.7, "cat": 0.3},
    "dog": {"<end>": 0.2, "running": 0.8},
    "cat": {"<end>": 0.05, "running": 0.95},
    "running": {"<end>": 0.4, "red": 0.35, "grass": 0.25},
    "red": {"<end>": 1},
    "grass": {"<end>": 1},
}
WORDS = ["<end>", *filter(None, NEXT)]
CHANCES = {
    "dog": 0.7 * 0.2,
    "dog running": 0.7 * 0.8 * 0.4,
    "dog running red": 0.7 * 0.8 * 0.35,
    "dog running grass": 0.7 * 0.8 * 0.25,
    "cat running": 0.3 * 0.95 * 0.4,
    "cat running red": 0.3 * 0.95 * 0.35,
    "cat running grass": 0.3 * 0.95 * 0.25,
}


@pragcli.speaker(WORDS)
def chain(content, words):
    chances = NEXT.get(words[-1] if words else None)
    return torch.tensor([chances.get(word, 1e-12) for word in WORDS]).log()


def by_words(sentences, candidates):
    """The first candidate gains by "grass", and the others by "dog"."""
    return [
        [1 + 2.0 * ("grass" in text), *[1.0 * ("dog" in text)] * (len(each) - 1)]
        for text, each in zip(sentences, candidates, strict=True)
    ]


def picked(text):
    [[target, other]] = by_words([text], [[0, 1]])
    return target - math.log(math.exp(target) + math.exp(other))


def offered(**settings):
    seen = []

    @pragcli.method(shortens=True, contexts=lambda trial: trial.candidates[:1])
    def note(samples):
        seen.extend(zip(samples.texts[0], samples.log_prob[0].tolist(), strict=True))
        return samples.log_prob

    pragcli.generate(chain, [[0, 1]], note, cut=0.1, no_repeat=0, **settings)
    return seen


def test_samples_are_offered_once_each_with_their_shorter_forms():
    """The speaker would hardly end after "cat", so that is not among them."""
    seen = offered(samples=200)
    assert {text: math.exp(score) for text, score in seen} == pytest.approx(CHANCES, rel=1e-4)
    scores = [score for _, score in seen[: len(CHANCES)]]
    assert scores == sorted(scores, reverse=True)


def test_the_first_sample_is_greedy_and_a_cut_one_is_a_last_resort():
    assert [text for text, _ in offered(samples=1, seed=3)] == ["dog running"]
    assert {text for text, _ in offered(samples=50, max_length=2)} == {"dog"}
    assert {text for text, _ in offered(samples=50, max_length=1)} == {"dog", "cat"}


@pytest.mark.parametrize(
    ("alpha", "fit", "brevity"), [(0, 0, 0), (4, 1, 0.3), (9, 0, 1), (0, 0, 2)]
)
def test_sample_and_choose_takes_the_best_of_all_sentences(alpha, fit, brevity):
    def score(text):
        fits = by_words([text], [[0]])[0][0]
        length = len(text.split())
        return math.log(CHANCES[text]) + alpha * picked(text) + fit * fits - brevity * length

    weights = {"alpha": alpha, "fit": fit, "brevity": brevity, "samples": 200}
    [caption] = pragcli.generate(chain, [[0, 1]], "sample-and-choose", listener=by_words, **weights)
    assert caption.text == max(CHANCES, key=score)
    assert caption.score == pytest.approx(score(caption.text), abs=1e-4)


@pytest.mark.parametrize(
    ("lam", "beam", "expected"),
    [
        (1, 1, "dog running"),
        (0.5, 1, "dog running grass"),
        (0.1, 1, "cat running grass"),
        (0.5, 8, "dog running grass"),
    ],
)
def test_picl_weighs_the_listener_at_every_step(lam, beam, expected):
    [caption] = pragcli.generate(chain, [[0, 1]], "picl", listener=by_words, lam=lam, beam=beam)
    assert caption.text == expected
    wanted = lam * math.log(CHANCES[expected]) + (1 - lam) * picked(expected)
    assert caption.score == pytest.approx(wanted, abs=1e-4)


def chat_likelihood(family, shown, asked, tokens):
    content = [{"type": "image", "image": Image.open(photo)} for photo in shown]
    chat = [{"role": "user", "content": [*content, {"type": "text", "text": asked}]}]
    inputs = family.processor.apply_chat_template(
        chat, tokenize=True, return_dict=True, return_tensors="pt"
    )
    family.inputs = lambda _: inputs
    return family.likelihood(None, tokens)


@pytest.mark.parametrize("name", ["qwen3_vl", "gemma3", "llava_next", "smolvlm", "internvl"])
def test_cfg_reads_no_photo_and_prompted_reads_them_all(name, tmp_path, photos):  # noqa: F811
    family = Family(name, tmp_path)
    models, trials = DecodingModels(family.speaker), [trial(*photos)]
    [[guided]] = decode(models, trials, [Settings("cfg", gamma=3, beam=2, max_length=5)])
    e, u = (chat_likelihood(family, shown, ASKED, guided.tokens) for shown in (photos[:1], []))
    assert guided.score == pytest.approx(u + 3 * (e - u), abs=2e-3)
    [[asked]] = decode(models, trials, [Settings("prompted", beam=2, max_length=5)])
    wanted = chat_likelihood(family, photos, ASKED, asked.tokens)
    assert asked.score == pytest.approx(wanted, abs=1e-3)


def test_speakers_that_cannot_chat(pragcap, photo_run, tiny, bird_photos):
    describe = ("describe", *bird_photos[:2], "--max-length", 3, "--method")
    assert pragcap.lines(*describe, "cfg", "--speaker", tiny / "blip")[0]["caption"]
    assert "a chat model can" in pragcap.error(*describe, "prompted", "--speaker", tiny / "blip")
    assert "from Hugging Face" in photo_run.error(*describe, "cfg", "--speaker", "show-tell")


@torch.inference_mode()
def test_a_chat_model_gives_its_own_odds_of_yes(tmp_path, photos):  # noqa: F811
    folder = tiny_captioners.save("llava", tmp_path / "model")
    listener = YesNoListener(HubModel(str(folder)), locate, EncodingCache(Cache(tmp_path), CPU))
    asked = [("a dog", photos[0]), ("two red birds.", photos[0]), ("a dog", photos[1])]
    found = listener.support([text for text, _ in asked], [Context(str(p)) for _, p in asked])
    model = hf.AutoModelForImageTextToText.from_pretrained(folder)
    processor = hf.AutoProcessor.from_pretrained(folder)
    answers = processor.tokenizer.convert_tokens_to_ids(["Y", "N"])
    for (text, photo), support in zip(asked, found, strict=True):
        chat = f"User:<image>Is this true of the photo: {text.strip('.')}? Answer yes or no.Model: "
        logits = model(**processor(text=chat, images=Image.open(photo), return_tensors="pt")).logits
        assert support == pytest.approx(logits[0, -1, answers].softmax(0)[0].item(), abs=1e-4)


def test_confidence_is_the_listeners_tempered_belief(bird_photos):
    [said] = pragcli.describe(bird_photos[:2], speaker=chain, listener=by_words, samples=99)
    assert (said.caption, said.literal, said.distinct) == ("dog running grass", "dog running", True)
    odds = math.exp(2 / LISTENER_TEMPERATURE)
    assert said.confidence == pytest.approx(odds / (1 + odds), abs=1e-3)


def test_where_nothing_sets_a_photo_apart_the_caption_is_literal(bird_photos, tmp_path):
    def likes_grass_anywhere(sentences, candidates):
        pairs = zip(sentences, candidates, strict=True)
        return [[3.0 * ("grass" in text)] * len(each) for text, each in pairs]

    options = {"speaker": chain, "samples": 99}
    [alike] = pragcli.describe(bird_photos[:2], listener=likes_grass_anywhere, **options)
    copy = shutil.copy(bird_photos[0], tmp_path / "copy.jpg")
    [same] = pragcli.describe([bird_photos[0], copy], listener=by_words, **options)
    with Image.open(copy) as photo:
        photo.reduce(2).save(smaller := tmp_path / "smaller.png")
    [near] = pragcli.describe([bird_photos[0], smaller], listener=by_words, **options)
    for said in (alike, same, near):
        assert (said.caption, said.confidence, said.distinct) == ("dog running", 0.5, False)


def test_a_chat_model_is_asked_the_question(pragcap, bird_photos, tmp_path, monkeypatch):
    answers = {str(photo): frozenset([photo.name]) for photo in bird_photos[:2]}
    monkeypatch.setattr("pragcli.collection.describing.ask", lambda *_: answers)
    speaker = ("--speaker", tiny_captioners.save("llava", tmp_path / "chat"), "--max-length", 3)
    [line] = pragcap.lines("describe", *answers, "--question", "Is it red?", *speaker)
    assert line["caption"].startswith("In this photo,") and line["literal"].startswith("A photo of")
    [own] = pragcap.lines("describe", *answers, "--question", "Red?", *speaker, "--prompt", "|It")
    assert own["caption"].startswith("It")


def test_the_terminal_says_so(pragcap, tiny, bird_photos):
    shown = pragcap("describe", bird_photos[0], bird_photos[0], "--speaker", tiny / "blip").stdout
    assert "confidence: 50% (nothing was found" in shown
