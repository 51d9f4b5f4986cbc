"""Times `describe --out` and `review` on large folders of drawn photos, with tiny random models."""

import multiprocessing
import os
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import typer
from fastapi.testclient import TestClient
from PIL import Image
from tabulate import tabulate

import pragcli
from pragcli.collection.describing import Describer
from pragcli.collection.review.queue import ReviewQueue
from pragcli.collection.review.server import make_app
from pragcli.collection.table import CaptionTable
from pragcli.models import presets
from pragcli.models.encoders import timm_encoder
from tests.tiny_models import save_all


def draw(folder, number):
    pixels = np.random.default_rng(number).integers(256, size=(8, 8, 3), dtype=np.uint8)
    Image.fromarray(pixels).resize((64, 64)).save(folder / f"{number:05}.jpg")


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def measure(count):
    """Return one row of the table. It runs in a process of its own, for the peak of memory."""
    presets.ENCODERS["small"], create = "test_resnet", timm_encoder._create
    timm_encoder._create = lambda name, _, seed: create(name, False, seed)
    described, work = [], Describer.describe_batch
    Describer.describe_batch = lambda self, trials: described.extend(trials) or work(self, trials)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PRAGCAP_CACHE"] = f"{scratch}/cache"
        models, table = save_all(Path(scratch, "models")), Path(scratch, "alt.csv")
        (photos := Path(scratch, "photos")).mkdir()
        for number in range(count):
            draw(photos, number)
        options = {"speaker": models / "blip", "guide": models / "siglip", "samples": 4}

        def describe():
            pragcli.describe(photos, out=table, max_length=8, **options)

        first, peak = seconds(describe), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        described.clear()
        draw(photos, count)
        adding = seconds(describe)
        web = TestClient(make_app(ReviewQueue(CaptionTable(table), None)), "http://localhost")
        opening = seconds(lambda: web.get("api/photos").raise_for_status())
        card = web.get("api/card", params={"image": str(photos / "00000.jpg")}).json()
        body = {"image": card["image"], "was": card["state"], "caption": "a pattern"}
        saving = seconds(lambda: web.post("api/decide", json=body).raise_for_status())
    return [count, first, peak, adding, len(described), opening, saving]


def main(largest: int = 10_000):
    counts = [largest // 10, largest]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = pool.map(measure, counts, chunksize=1)
    headers = ["photos", "first run, s", "peak, GB", "one more photo, s", "photos described"]
    print(tabulate(rows, [*headers, "review opens, s", "saves, s"], "github", floatfmt=".3g"))


if __name__ == "__main__":
    typer.run(main)
