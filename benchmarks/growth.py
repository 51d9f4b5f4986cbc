"""Time and peak memory of the real commands at one size and at ten times it."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

SIZES = (1000, 10_000)
WORDS = [f"word{number}" for number in range(300)]
WRITE_VECTORS = """
import sys, pathlib
from benchmarks.features import write_vectors
write_vectors(pathlib.Path(sys.argv[1]), 40_000, 4096)
"""
FIND_NEIGHBOURS = """
import sys, pathlib, torch
from pragcli.run.features import FeatureCache
from pragcli.trials.neighbours import nearest
cache, ids = FeatureCache(pathlib.Path(sys.argv[1])), list(map(str, range(40_000)))
nearest(ids[:1000], ids, lambda block: torch.from_numpy(cache.read("pooled", block)), 1)
"""


def measured(*arguments, program=("-m", "pragcli")):
    started = time.perf_counter()
    command = [sys.executable, *program, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return f"{time.perf_counter() - started:.0f} s, {usage.ru_maxrss / 1024:,.0f} MB"


def write_photos(folder, count):
    """Noise with random captions; all but a hundred photos are in val."""
    rng, rows = random.Random(0), []
    for number in range(count + 100):
        Image.frombytes("RGB", (4, 4), rng.randbytes(48)).save(folder / f"{number}.png")
        captions = [" ".join(rng.choices(WORDS, k=10)) for _ in range(5)]
        split = "val" if number < count else "train"
        rows.append({"image": f"{number}.png", "captions": captions, "split": split})
    (folder / "captions.json").write_text(json.dumps(rows))


def commands(folder, count):
    write_photos(folder, count)
    run, out = ("--run", folder / "run"), folder / "out.jsonl"
    captions = ("--captions", folder / "captions.json")
    encoder = ("--encoder", "test_resnet", "--random-weights")
    yield "prep-images", measured("prep-images", folder, *captions, *encoder, *run)
    yield "mine-pairs", measured("mine-pairs", "--size", count // 2, *run)
    measured("train", "--model", "show-tell", "--epochs", 1, *run)
    yield "decode", measured("decode", "--out", out, "--max-length", 12, *run)
    yield "score", measured("score", out, "--judge", "none", *run)


def neighbours():
    with tempfile.TemporaryDirectory() as scratch:
        measured(scratch, program=("-c", WRITE_VECTORS))
        return measured(scratch, program=("-c", FIND_NEIGHBOURS))


def table():
    columns = []
    for count in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            columns.append(dict(commands(Path(scratch), count)))
    yield "| command | " + " | ".join(f"{count:,} photos and trials" for count in SIZES) + " |"
    yield "| --- | --- | --- |"
    for name in columns[0]:
        yield f"| `{name}` | " + " | ".join(column[name] for column in columns) + " |"


if __name__ == "__main__":
    print(*table(), sep="\n")
    print(f"Neighbours of 1,000 among 40,000 x 4,096, with start-up: {neighbours()}")
