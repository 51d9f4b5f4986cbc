import shutil

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image

import pragcli
from benchmarks import measures
from pragcli.core.files import read_jsonl, write_jsonl
from pragcli.metrics.claims import split_claims
from tests.conftest import real_data

CAPTIONS = ["a red bird on the grass on a dog", "a small dog", "the blue sky"]
CLAIMS = [["a red bird on the grass", "a red bird on a dog"], ["a small dog"], ["the blue sky"]]
REFERENCES = [["a bird", "a red dog"], ["a small bird"], ["sky", "the grass", "blue"]]


@pytest.fixture
def photos(bird_photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    write_jsonl(tmp_path / "said.jsonl", ({"id": n, "caption": c} for n, c in enumerate(CAPTIONS)))
    rows = ({"id": n, "captions": each} for n, each in enumerate(REFERENCES))
    write_jsonl(tmp_path / "references.jsonl", rows)
    return [shutil.copy(bird_photos[n], f"photos/COCO_val2014_{n:012}.jpg") for n in range(3)]


def forward(folder, photo, texts):
    """Run the model as its own documentation does."""
    padding = {"padding": True}
    if "siglip" in folder.name:
        padding = {"padding": "max_length", "max_length": 64, "return_attention_mask": False}
    inputs = hf.AutoTokenizer.from_pretrained(folder)(texts, return_tensors="pt", **padding)
    pixels = hf.AutoImageProcessor.from_pretrained(folder)(Image.open(photo), return_tensors="pt")
    with torch.no_grad():
        return hf.AutoModel.from_pretrained(folder)(inputs["input_ids"], pixels["pixel_values"])


@pytest.mark.parametrize(
    ("caption", "claims"),
    [
        (
            "A photo of a man in a red hat riding a horse.",
            ["a man in a red hat", "a man riding a horse"],
        ),
        ("A black and white dog sitting next to a building", None),
        ("There is a truck and a bicycle on the street.", ["a truck", "a bicycle on the street"]),
        ("The bird is red and has a long beak.", ["the bird is red", "the bird has a long beak"]),
        ("A cat sleeping. Two cups in a sink", ["a cat sleeping", "two cups in a sink"]),
        ('A sign that says "stop in 2.5 miles. now"', None),
        ("A boy not wearing red is in a box", ["a boy not wearing red", "a boy in a box"]),
        (
            "A man on a bench while a girl in blue",
            ["a man on a bench", "a girl in blue"],
        ),
        (" ... ", []),
    ],
)
def test_claims(caption, claims):
    assert split_claims(caption) == ([caption.lower()] if claims is None else claims)


def test_clip_scores_follow_the_formula(pragcap, tiny, photos):
    fits, means = {}, {}
    for name in ("clip", "siglip"):
        fits[name], means[name] = [], []
        for photo, caption, references in zip(photos, CAPTIONS, REFERENCES, strict=True):
            output = forward(tiny / name, photo, [caption, *references])
            text, others = output.text_embeds[0], output.text_embeds[1:]
            fit = 2.5 * max(float(output.image_embeds[0] @ text), 0)
            nearest = max(float((others @ text).max()), 0)
            fits[name].append(100 * fit)
            means[name].append(100 * 2 * fit * nearest / (fit + nearest) if fit else 0)
        options = ("--images", "photos", "--clip-model", tiny / name)
        scores = pragcap.json("score", "said.jsonl", *options, "--references", "references.jsonl")
        for metric, expected in (("clip_score", fits[name]), ("ref_clip_score", means[name])):
            assert scores["metrics"][metric]["value"] == pytest.approx(np.mean(expected), abs=0.01)
        assert f"|clip:{tiny / name}|" in scores["signature"]
        assert "ref_clip_score" not in pragcap.json("score", "said.jsonl", *options)["metrics"]
    assert np.max(list(means.values())) > 0


def test_support_is_the_weakest_claims_probability(pragcap, tiny, photos, tmp_path):
    folder = shutil.copytree(tiny / "siglip", tmp_path / "siglip")
    model = hf.AutoModel.from_pretrained(folder)
    model.logit_scale.data.fill_(1.5)
    model.logit_bias.data.fill_(-1)
    model.save_pretrained(folder)
    weakest = [
        forward(folder, photo, claims).logits_per_image.sigmoid().min()
        for photo, claims in zip(photos, CLAIMS, strict=True)
    ]
    scores = pragcap.json("score", "said.jsonl", "--images", "photos", "--verifier", folder)
    assert scores["metrics"].keys() == {"support", "words"}
    assert scores["metrics"]["support"]["value"] == pytest.approx(100 * np.mean(weakest), abs=0.01)
    assert f"|verifier:{folder}|" in scores["signature"]


class DoubtsDogs:
    def __call__(self, sentences, candidates):
        return [[0] * len(each) for each in candidates]

    def support(self, sentences, contexts):
        return [0.2 if "dog" in sentence else 0.8 for sentence in sentences]


def test_a_users_own_verifier(photos):
    scores = pragcli.score("said.jsonl", images="photos", verifier=DoubtsDogs())
    assert scores["metrics"]["support"]["value"] == pytest.approx(40)


def test_mistakes_are_named(pragcap, tiny, photos):
    def error(*options):
        return pragcap.error("score", "said.jsonl", *options)

    assert "no probability" in error("--images", "photos", "--verifier", tiny / "clip")
    assert "--clip-model" in error("--images", "photos", "--clip-model", tiny / "bert")
    assert "Hugging Face id" in error("--images", "photos", "--verifier", "ngram")
    assert "--images" in error("--references", "references.jsonl", "--verifier", tiny / "siglip")
    assert "--objects" in error("--synonyms", "synonyms.txt")
    shutil.move(photos[1], "elsewhere.jpg")
    assert "no photo for these ids: 1" in error("--images", "photos")


def test_a_runs_captions_are_judged_by_no_guide(photo_run, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tiny)
    photo_run("mine-pairs", "--random", "--size", 3)
    method = ("--method", "rs-listener", "--reranker", tiny / "siglip", "--samples", 2)
    photo_run("decode", *method, "--out", out := tmp_path / "out.jsonl")
    score = ("score", out, "--listener", tiny / "clip")
    for option in ("--clip-model", "--verifier"):
        assert "guided these captions" in photo_run.error(*score, option, "./siglip")
    usual, named = photo_run.json(*score), photo_run.json(*score, "--clip-model", tiny / "clip")
    assert usual["metrics"] == named["metrics"] and "ref_clip_score" in usual["metrics"]
    assert "|clip:" not in usual["signature"] and "|clip:" in named["signature"]
    assert "clip_score" not in photo_run.json(*score, "--clip-model", "none")["metrics"]

    items = read_jsonl(photo_run.run / "data/items.jsonl")
    write_jsonl(tmp_path / "o.jsonl", ({"image": i["image"], "objects": ["cat"]} for i in items))
    (tmp_path / "s.txt").write_text("cat\nzebra, unicorn")
    lines = read_jsonl(out)
    write_jsonl(out, [lines[0] | {"caption": "a cat and a unicorn"}, *lines[1:]])
    options = ("--objects", tmp_path / "o.jsonl", "--synonyms", tmp_path / "s.txt")
    metrics = photo_run.json(*score, *options)["metrics"]
    assert metrics["chair_s"]["value"] == pytest.approx(100 / len(lines), abs=1e-3)
    assert metrics["chair_i"]["value"] == 50


def test_kendall_counts_each_rating():
    """Of 6 pairs of ratings, 3 agree with the scores and none disagrees: 2 x 3 / (16 x 1/2)."""
    assert measures.kendall([0.1, 0.9], [[1, 2], [2, 3]]) == pytest.approx(75)


def test_cider_agrees_with_the_experts_as_published(capsys):
    real_data("flickr8k/ExpertAnnotations.txt")
    data = str(real_data("flickr8k").parent)
    measures.main([data, "--only", "flickr8k", "--clip-model", "none", "--verifier", "none"])
    value = capsys.readouterr().out.strip(" |\n").rpartition("|")[2]
    assert float(value) == pytest.approx(43.9, abs=0.15)


def test_the_benchmark_resumes_from_its_cache(tiny, tmp_path, capsys):
    real_data("flickr8k/ExpertAnnotations.txt")
    models = ["--clip-model", str(tiny / "clip"), "--verifier", str(tiny / "siglip")]
    data = str(real_data("sugarcrepe").parent)
    printed = []
    for _ in range(2):
        measures.main([data, "--photos", "3", "--cache", str(tmp_path), *models])
        printed.append(capsys.readouterr())
    assert printed[0].out == printed[1].out and printed[0].out.count("`support`") == 2
    assert "1 of 1" in printed[0].err and "1 of 1" not in printed[1].err
