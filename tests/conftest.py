import json
import os
import re
import shutil
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from pragcli.cli import app
from pragcli.collection.image_files import ImageFiles
from pragcli.core.files import write_jsonl
from pragcli.demo.drawn_birds import draw_birds
from pragcli.items.kinds import PHOTOS
from pragcli.risk.estimator import shipped_weights
from pragcli.risk.signals import CaptionSignals, Inspector
from pragcli.risk.words import find_claims

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
TINY_ENCODER = ("--encoder", "test_resnet", "--random-weights")

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="Java is not installed")


def pytest_configure():
    os.environ["PRAGCAP_DTYPE"] = "float32"  # so that no result depends on the processor


def real_data(name):
    if not (SHARED / name).exists():
        pytest.skip(f"the real data set '{name}' is not beside the checkout")
    return SHARED / name


@dataclass
class Pragcap:
    """The command line, on one run directory."""

    run: Path

    def invoke(self, *arguments):
        environment = {"PRAGCAP_RUN": str(self.run), "PRAGCAP_DEVICE": None}
        arguments = list(map(str, arguments))
        return CliRunner().invoke(app, arguments, env=environment, catch_exceptions=False)

    def __call__(self, *arguments):
        result = self.invoke(*arguments)
        assert result.exit_code == 0, result.output
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def lines(self, *arguments):
        return [json.loads(line) for line in self(*arguments, "--json").stdout.splitlines()]

    def error(self, *arguments):
        result = self.invoke(*arguments)
        assert result.exit_code == 1, result.output
        assert result.stdout == ""
        assert len(re.findall(r"^Error: ", result.stderr, re.M)) == 1
        return result.stderr.partition("Error: ")[2]

    def copy(self, folder):
        return Pragcap(shutil.copytree(self.run, folder))


@pytest.fixture(scope="session", autouse=True)
def _cache_for_wider_fixtures(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PRAGCAP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def user_cache(tmp_path_factory, monkeypatch):
    """An empty cache folder for each test, so that none reads or fills the user's own."""
    monkeypatch.setenv("PRAGCAP_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
    return folder


@pytest.fixture
def pragcap(tmp_path):
    return Pragcap(tmp_path / "run")


@pytest.fixture(scope="session")
def birds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("birds")
    draw_birds(folder, photos_a_species=12)
    return folder


@pytest.fixture(scope="session")
def finished_run(birds, tmp_path_factory):
    pragcap = Pragcap(tmp_path_factory.mktemp("trained") / "run")
    pragcap("prep-cub", birds, *TINY_ENCODER)
    pragcap("build-justify")
    for model in ("attend", "blind", "listener"):
        pragcap("train", "--model", model, "--epochs", 5, "--batch-size", 24)
    return pragcap


@pytest.fixture
def trained(finished_run, tmp_path):
    """A copy of a run with trials and all three models, which also shows that runs can move."""
    return finished_run.copy(tmp_path / "moved")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    from tests.tiny_models import save_all

    return save_all(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def bird_photos(birds):
    """One photo of each species."""
    return sorted((birds / "CUB_200_2011/images").glob("*/*_0000.jpg"))


@pytest.fixture(scope="session")
def finished_photo_run(birds, tmp_path_factory):
    """The birds as a user's own photos, with no classes, and a Show and Tell speaker."""
    folder = tmp_path_factory.mktemp("photos")
    rows = [
        {"image": f"{text.stem}.jpg", "captions": text.read_text().splitlines()}
        for text in sorted((birds / "text_c10").glob("*/*"))
    ]
    write_jsonl(folder / "captions.jsonl", rows)
    pragcap = Pragcap(folder / "run")
    captions = ("--captions", folder / "captions.jsonl")
    pragcap("prep-images", birds / "CUB_200_2011/images", *captions, *TINY_ENCODER)
    pragcap("train", "--model", "show-tell", "--epochs", 5, "--batch-size", 32)
    return pragcap


@pytest.fixture
def photo_run(finished_photo_run, tmp_path):
    return finished_photo_run.copy(tmp_path / "moved")


@pytest.fixture(scope="session")
def scored_run(finished_run, tmp_path_factory):
    """With a sweep, and the rows literal and is. Copy it before changing it."""
    pragcap = finished_run.copy(tmp_path_factory.mktemp("scored") / "birds")
    pragcap("sweep-lambda", "--lambda", "0.3,0.6,1", "--beam", 3)
    for method in ("literal", "is"):
        pragcap("decode", "--method", method, "--out", file := pragcap.run / f"{method}.jsonl")
        pragcap("score", file, "--save-as", method)
    return pragcap


@pytest.fixture
def scored(scored_run, tmp_path):
    return scored_run.copy(tmp_path / "birds")


@pytest.fixture(scope="session")
def playwright():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="session")
def browser(playwright):
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("there is no Chromium on the PATH")
    return playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []


@pytest.fixture(autouse=True)
def describe_with_a_tiny_listener(tiny, monkeypatch):
    monkeypatch.setattr(ImageFiles, "kind", replace(PHOTOS, listener=str(tiny / "siglip")))


@pytest.fixture(autouse=True)
def doubted(monkeypatch):
    """The words that the stand-in for the models of `risk` doubts. At 5, the odds are even."""
    words, weights = {}, shipped_weights()

    def values(claim):
        log_odds = words.get(claim.word, -2) - 5
        unlikely = {"log_prob": (log_odds - weights.intercept) / weights.signals["log_prob"]}
        return dict.fromkeys(weights.signals, 0) | unlikely

    def signals(context, captions):
        return [
            CaptionSignals(
                claims,
                list(map(values, claims)),
                np.zeros((len(claims), len(weights.probe))),
                0,
            )
            for claims in map(find_claims, captions)
        ]

    monkeypatch.setattr(Inspector, "load", lambda *_, **__: SimpleNamespace(signals=signals))
    return words


@pytest.fixture
def meta(monkeypatch):
    """A device whose tensors have no values, so that any read by the host raises."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # which it lacks
    return torch.device("meta")
