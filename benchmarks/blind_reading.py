"""Writes the sheets of a blind reading of a run's captions, and tallies the readers' answers.

No reader learns a caption's system. One who picks sees each set of photos once, with one caption.
"""

import json
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import typer
from PIL import Image, ImageDraw, ImageOps
from tabulate import tabulate

from pragcli.core.files import read_json, read_jsonl, write_json
from pragcli.core.sequences import batched, shuffled
from pragcli.items.workspace import Workspace
from pragcli.metrics.uncertainty import Measure

app = typer.Typer()
SIDE, SETS_A_PICKER, PHOTOS_A_MARKER = 512, 50, 34


def sheet(images, side=SIDE):
    """Return a photo alone, or several in two columns with a letter above each."""
    if len(images) == 1:
        return ImageOps.contain(images[0], (side, side))
    page = Image.new("RGB", (2 * (side + 8), -(-len(images) // 2) * (side + 36)), "white")
    for place, image in enumerate(images):
        x, y = place % 2 * (side + 8), place // 2 * (side + 36)
        ImageDraw.Draw(page).text((x, y), chr(ord("A") + place), "red", font_size=30)
        page.paste(ImageOps.contain(image, (side, side)), (x, y + 34))
    return page


@app.command()
def write(run: Path, out: Path, captions: list[Path], split: str = "test", seed: int = 0):
    """Write a folder for each reader, for the trials that all the files have, and OUT/key.json."""
    workspace, key = Workspace(run), {}
    systems = {file.stem: {x["id"]: x["caption"] for x in read_jsonl(file)} for file in captions}
    trials = workspace.trial_set(None, split).trials
    trials = shuffled([t for t in trials if all(t.id in said for said in systems.values())], seed)

    def add(reader, number, contexts, lines, side=SIDE):
        (out / reader).mkdir(parents=True, exist_ok=True)
        images = [workspace.photo(context).open() for context in contexts]
        sheet(images, side).save(out / reader / f"{number}.png")
        with (out / reader / "captions.txt").open("a", encoding="utf-8") as file:
            file.writelines(f"{label} {text}\n" for label, text in lines.items())

    for turn in range(len(systems)):
        for part, some in enumerate(batched(trials, SETS_A_PICKER)):
            for number, trial in enumerate(some):
                reader, system = f"pick-{turn}-{part}", shuffled(systems, seed, trial.id)[turn]
                shown = shuffled(trial.candidates, seed, trial.id, turn)
                add(reader, number, shown, {number: systems[system][trial.id]})
                right = chr(ord("A") + shown.index(trial.target))
                key[f"{reader} {number}"] = ["picked", trial.id, [system], right]
    for part, some in enumerate(batched(trials, PHOTOS_A_MARKER)):
        for number, trial in enumerate(some):
            texts = shuffled(sorted({said[trial.id] for said in systems.values()}), seed, trial.id)
            lines = {f"{number}.{place}": text for place, text in enumerate(texts)}
            add(f"mark-{part}", number, [trial.target], lines, side=800)
            for label, text in lines.items():
                authors = [name for name, said in systems.items() if said[trial.id] == text]
                key[f"mark-{part} {label}"] = ["mark", trial.id, authors, None]
    write_json(out / "key.json", key)
    clusters = workspace.clusters(trials).of_trials
    write_json(out / "clusters.json", dict(zip((t.id for t in trials), clusters, strict=True)))


@app.command()
def tally(out: Path, baseline: str = "literal"):
    """Print per cents from each reader's answers.txt, whose lines are a label and a letter."""
    key, read = read_json(out / "key.json"), defaultdict(lambda: defaultdict(dict))
    for file in out.glob("*/answers.txt"):
        for label, letter in re.findall(r"^([\d.]+) ([A-Z])", file.read_text("utf-8"), re.M):
            task, trial, systems, right = key.pop(f"{file.parent.name} {label}")
            for system in systems:
                read[system][trial][task] = letter if right is None else letter == right
    assert not key, f"No answer for {json.dumps(list(key)[:5])}"

    cluster_of = read_json(out / "clusters.json")

    def columns(system):
        found = [read[system][trial] for trial in sorted(read[system])]
        picked, marks = (np.array([one[task] for one in found]) for task in ("picked", "mark"))
        return np.stack([picked, marks == "F", marks == "G", picked & (marks == "T")]) * 100.0

    rows = []
    for system in sorted(read):
        values = [*columns(system), columns(system)[-1] - columns(baseline)[-1]]
        shared = [cluster_of[trial] for trial in sorted(read[system])]
        measures = (Measure.mean_of(each, scale=1).clustered(shared) for each in values)
        shown = [f"{measure.value():.0f} ±{measure.sem():.0f}" for measure in measures]
        rows.append([system, len(values[0]), *shown])
    headers = ["", "photos", "picked", "false", "garbled", "true and picked", f"over {baseline}"]
    print(tabulate(rows, headers, "github"))


if __name__ == "__main__":
    app()
