"""Shows what MMI has left to teach a speaker, on people's captions of the val photos."""

from pathlib import Path

import numpy as np
import torch
import typer
from scipy.optimize import minimize_scalar
from tabulate import tabulate

from pragcli.decoding.rollouts import by_bayes
from pragcli.items.workspace import Workspace
from pragcli.models.loading import Models
from pragcli.training.objectives import mutual_information


def main(run: Path, speakers: list[str]):
    """The best temperature is 1 if a speaker's evidence is just as strong as the captions'."""
    workspace = Workspace(run)
    trials = workspace.trial_set("justify", "val").trials
    asked = [
        (text, t.candidates) for t in trials for text in workspace.items[t.target.item].captions
    ]
    rows = []
    for name in speakers:
        speaker = Models(workspace, "cpu").trained_speaker(name, "SPEAKERS").model
        scores = torch.tensor(by_bayes(speaker, *map(list, zip(*asked, strict=True))))

        def loss(temperature, scores=scores):
            return float(mutual_information(scores / temperature).mean())

        evidence = (scores[:, 0] - scores[:, 1]).numpy()
        best = minimize_scalar(loss, bounds=(0.1, 20)).x
        rows.append([name, 100 * np.mean(evidence > 0), evidence.mean(), loss(1), best])
    header = ["speaker", "picks the target, %", "evidence, nats", "MMI loss", "best temperature"]
    print(tabulate(rows, header, "github", floatfmt=".2f"))


if __name__ == "__main__":
    typer.run(main)
