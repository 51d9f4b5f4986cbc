"""Fits the temperature behind `describe`'s confidence to a judge's picks, on a run's captions."""

from pathlib import Path

import numpy as np
import typer
from tabulate import tabulate

from pragcli.collection.confidence import DISTINCT, chance
from pragcli.core.files import read_jsonl
from pragcli.decoding.rollouts import by_bayes
from pragcli.items.workspace import Workspace
from pragcli.models.listening import find_listener
from pragcli.models.loading import Models


def main(
    run: Path,
    captions: Path,
    guide: str,
    judge: str = "google/siglip2-base-patch16-224",
    split: str = "val",
    speaker: bool = typer.Option(False, help="The guide is the speaker, and not a listener."),
):
    models = Models(workspace := Workspace(run), "cpu")
    trials = {trial.id: trial for trial in workspace.trial_set(None, split).trials}
    lines = read_jsonl(captions)
    asked = [line["caption"] for line in lines], [trials[line["id"]].candidates for line in lines]
    if speaker:
        scores = by_bayes(models.speaker(guide).model, *asked)
    else:
        scores = find_listener(models, guide).model(*asked)
    right = np.argmax(find_listener(models, judge).model(*asked), axis=1) == 0
    rows = []
    for temperature in (1, 1.5, 2, 3, 4, 5, 7, 10):
        chances = np.array([chance(each, temperature) for each in scores])
        loss = -np.log(np.where(right, chances, 1 - chances).clip(1e-9)).mean()
        sure = chances >= DISTINCT
        counts = [f"{right[some].sum()} of {some.sum()}" for some in (sure, ~sure)]
        rows.append([temperature, loss, chances.mean(), *counts])
    headers = ["temperature", "log loss", "mean", "picked if distinct", "picked if not"]
    print(f"The judge picks {right.sum()} of {len(right)}.")
    print(tabulate(rows, headers, "github", floatfmt=".3g"))


if __name__ == "__main__":
    typer.run(main)
