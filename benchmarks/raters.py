"""Lets many scripted raters answer a study at once, and counts the answers that were lost."""

import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import typer

from tests.conftest import TINY_ENCODER, Pragcap
from tests.studies import answers, serving


def rate(url, rater, think):
    """Return the tickets that the server acknowledged, and the seconds that each question took."""
    saved, waits = [], []
    with httpx.Client(base_url=url, trust_env=False, timeout=60, verify=False) as web:
        while True:
            began = time.monotonic()
            if not (asked := web.post("api/next", json={"rater": rater}).json())["ticket"]:
                return saved, waits
            for photo in asked["photos"]:
                web.get(photo).raise_for_status()
            time.sleep(think)
            web.post("api/answer", json={"ticket": asked["ticket"], "choice": 0}).raise_for_status()
            saved.append(asked["ticket"])
            waits.append(time.monotonic() - began - think)


def main(raters: int = 200, quota: int = 10, think: float = 2, run: Path | None = None):
    """By default the study is of drawn birds. `run` names a run with captions, which is copied."""
    from pragcli.demo.drawn_birds import draw_birds

    with tempfile.TemporaryDirectory() as folder:
        pragcap = Pragcap(Path(folder) / "run")
        if run:
            shutil.copytree(run, pragcap.run, ignore=shutil.ignore_patterns("studies"))
        else:
            draw_birds(Path(folder) / "birds", photos_a_species=12)
            pragcap("prep-cub", Path(folder) / "birds", *TINY_ENCODER)
            pragcap("build-justify"), pragcap("train", "--epochs", 1), pragcap("decode")
        with serving(pragcap, "--quota", quota) as url, ThreadPoolExecutor(raters) as pool:
            began = time.monotonic()
            results = list(pool.map(lambda n: rate(url, f"script {n}", think), range(raters)))
            seconds = time.monotonic() - began
        stored = [row["ticket"] for row in answers(pragcap)]
    sent = [ticket for saved, _ in results for ticket in saved]
    median, worst = np.percentile([wait for _, waits in results for wait in waits], [50, 100])
    print(
        f"{raters} raters sent {len(sent)} answers in {seconds:.0f} s. Lost: "
        f"{len(set(sent) - set(stored))}. Stored twice: {len(stored) - len(set(stored))}. "
        f"A question with its photos and its answer took {median:.2f} s, at worst {worst:.2f} s."
    )


if __name__ == "__main__":
    typer.run(main)
