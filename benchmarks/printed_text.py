"""Counts how often `describe` misquotes drawn packages that differ only in their printed name."""

import random
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from PIL import Image, ImageDraw
from tabulate import tabulate

import pragcli

REAL = "mint lemon ginger vanilla cherry honey peach almond berry cocoa mango jasmine"
SIZES = (7, 10, 14, 22, 40)  # of the letters, in pixels of a photo of 512
QUOTATION = re.compile(r'"([^"]+)"|\b(?:words?|says|label(?:l?ed)?|text|name|brand) ([A-Z]\w+)')


def draw_packages(folder, seed):
    """Draw groups of four like boxes, half of them with made-up names. Return what each says."""
    chance, printed = random.Random(seed), {}
    for size in SIZES:
        for is_real in (True, False):
            colour = tuple(chance.randrange(120, 240) for _ in range(3))
            for name in chance.sample(REAL.split(), 4):
                made_up = "".join(map(chance.choice, ["bdklmnrtvz", "aeiou"] * 3))
                text = (name if is_real else made_up).upper()
                photo = Image.new("RGB", (512, 512), "white")
                pen = ImageDraw.Draw(photo)
                pen.rectangle((136, 90, 376, 450), colour, "black", 2)
                pen.polygon([(136, 90), (176, 56), (416, 56), (376, 90)], colour, "black", 2)
                pen.polygon([(376, 90), (416, 56), (416, 416), (376, 450)], "grey", "black", 2)
                pen.text((256, 240), text, "black", font_size=size, anchor="mm")
                photo.save(path := folder / f"{len(printed)}.png")
                printed[str(path)] = size, text
    return printed


def quoted(caption, printed):
    """Return whether a caption has the printed name, another one, or none."""
    if re.search(rf"\b{printed}\b", caption, re.IGNORECASE):
        return "right"
    return "wrong" if QUOTATION.search(caption) else "none"


def main(seed: int = 0, device: str = "cpu"):
    with TemporaryDirectory() as folder:
        printed = draw_packages(Path(folder), seed)
        found = pragcli.describe(folder, distractors=3, device=device)
    for each in found:
        print(*printed[each.image], each.literal, each.caption, each.risk, sep=" | ")
    rows = []
    for size in SIZES:
        own = [each for each in found if printed[each.image][0] == size]
        rows.append([size])
        for column in ("literal", "caption"):
            verdicts = [quoted(getattr(each, column), printed[each.image][1]) for each in own]
            rows[-1] += map(verdicts.count, ("right", "wrong", "none"))
    headers = ["pixels", "literal right", "wrong", "none", "describe right", "wrong", "none"]
    print(tabulate(rows, headers, "github"))


if __name__ == "__main__":
    typer.run(main)
