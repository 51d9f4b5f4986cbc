"""Kills commands with SIGKILL at random moments, and compares the end with an undisturbed run.

`python -m tests.kills 15` kills each command 15 times; the tests do it twice. Each command is a
fork of this process, so that the kills land in its work and not in its imports.
"""

import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import h5py
import torch
import torch._dynamo  # optimisers import it on first use, which takes seconds

from pragcli.captioning import run_captioner as captioning
from pragcli.cli import app
from pragcli.datasets import (
    photo_features,
    prep,  # noqa: F401
    prep_games,
)
from pragcli.demo.drawn_birds import draw_birds
from pragcli.models.listeners import ngram  # noqa: F401
from pragcli.run.directory import MANIFEST, Run
from pragcli.training import (
    loop,
    train,  # noqa: F401
)
from tests.datasets.test_colors import write_corpus


def start(arguments, run):
    def command():
        for stream in (1, 2):
            os.dup2(
                os.open(run.with_suffix(".log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream
            )
        app([*map(str, arguments), "--run", str(run)])

    (process := multiprocessing.get_context("fork").Process(target=command)).start()
    return process


def finish(arguments, run):
    started = time.monotonic()
    (process := start(arguments, run)).join()
    assert process.exitcode == 0, run.with_suffix(".log").read_text()
    return time.monotonic() - started


def contents(run):
    """Every finished artifact: its stamp, which covers its files, and its features."""
    found = {}
    for manifest in run.rglob(MANIFEST):
        artifact = Run(run).find(manifest.parent.relative_to(run).as_posix())
        assert Run(run).fault(artifact) is None
        found[artifact.name] = artifact.manifest.stamp
    for chunk in run.glob("features/*.h5"):
        with h5py.File(chunk) as file:
            found[chunk.name] = [file[kind][:].tobytes() for kind in file if kind != "ids"]
    return found


def survive(arguments, calm, kills, rng):
    """Run a command in `calm`, and again and again in copies of it where it is killed."""
    calm.mkdir(exist_ok=True)
    before, stormy = (calm.with_name(name) for name in ("before", "stormy"))
    shutil.copytree(calm, before)
    seconds, landed = finish(arguments, calm), 0
    while landed < kills:
        shutil.copytree(before, stormy)
        for _ in range(min(3, kills - landed)):
            (process := start(arguments, stormy)).join(rng.uniform(0.1, 0.7) * seconds)
            process.kill()
            process.join()
            assert process.exitcode in (0, -signal.SIGKILL), stormy.with_suffix(".log").read_text()
            if process.exitcode == 0:
                seconds *= 0.9  # or a slow first run would put every kill after the end
                break
            landed += 1
        finish(arguments, stormy)
        assert contents(stormy) == contents(calm)
        assert Run(stormy).unfinished() == []
        shutil.rmtree(stormy)
    shutil.rmtree(before)
    print(f"{arguments[0]}: the same after {landed} kills", flush=True)


def main(kills):
    torch.set_num_threads(1)  # a fork has none of its parent's threads
    photo_features.CHUNK_PHOTOS, captioning._CHUNK_TRIALS, prep_games._CHUNK_ITEMS = 8, 4, 50
    loop._SECONDS_BETWEEN_SAVES = 0.2
    with tempfile.TemporaryDirectory() as scratch:
        folder, rng = Path(scratch), random.Random(0)
        draw_birds(folder / "birds", photos_a_species=6)
        corpus = write_corpus(folder / "colors.csv", range(9), 30)
        survive(("prep-colors", corpus), folder / "colors", kills, rng)
        run = folder / "run"
        encoder = ("--encoder", "test_resnet", "--random-weights")
        survive(("prep-cub", folder / "birds", *encoder), run, kills, rng)
        finish(("build-justify",), run)
        survive(("train", "--epochs", 2, "--limit", 12, "--batch-size", 16), run, kills, rng)
        survive(("sweep-lambda", "--lambda", "0.5,1", "--beam", 3), run, kills, rng)
        survive(("decode",), run, kills, rng)


if __name__ == "__main__":
    main(int(sys.argv[1]))
