"""Captions a sample of the product catalogue as a user would, and checks the captions."""

import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import typer
from tabulate import tabulate

import pragcli
from pragcli.core.sequences import shuffled
from pragcli.core.text import words
from pragcli.tables.reading import read_table

# Words that name each kind of product. A kind that is not listed is named by its own last word.
TYPES = {
    "Tshirts": "t-shirt|tshirt|tee|polo|jersey|shirt",
    "Shirts": "(?<!t-)shirt",
    "Tops": "top|blouse|shirt|tunic",
    "Kurtas": "kurta|kurti|tunic",
    "Kurtis": "kurta|kurti|tunic",
    "Casual Shoes": "shoe|sneaker|boot|loafer",
    "Sports Shoes": "shoe|sneaker|cleat",
    "Formal Shoes": "shoe|loafer",
    "Heels": "heel|heeled|wedge|sandal|shoe",
    "Flats": "flat|sandal|shoe",
    "Flip Flops": "flip.flop|sandal|slipper",
    "Sweatshirts": "sweatshirt|hoodie",
    "Sunglasses": "sunglasses",
    "Watches": "watch|wristwatch",
    "Handbags": "bag|handbag|purse",
    "Trousers": "trouser|pants",
    "Track Pants": "pants|sweatpants",
    "Caps": "cap|hat",
    "Briefs": "brief|underwear",
    "Innerwear Vests": "vest|tank top|undershirt",
    "Mufflers": "muffler|scarf",
    "Dresses": "dress",
}
# Each basic colour, with the labels and words that count as it.
COLOURS = {
    "black": "black",
    "white": "white|cream",
    "grey": "gr[ae]y|charcoal|silver|steel",
    "blue": "blue|navy|teal",
    "green": "green|olive",
    "red": "red|maroon|burgundy",
    "pink": "pink|peach|magenta",
    "purple": "purple|lavender",
    "brown": "brown|tan|beige|khaki|taupe|copper|bronze",
    "yellow": "yellow|gold|mustard",
    "orange": "orange|rust",
}
BACKGROUND = re.compile(r"\w+ (background|surface|wall|backdrop)")


def says(pattern, text):
    return bool(re.search(rf"\b({pattern})(e?s)?\b", text.lower()))


def colours(text):
    return {name for name, pattern in COLOURS.items() if says(pattern, BACKGROUND.sub("", text))}


def type_pattern(label):
    return TYPES.get(label, label.split()[-1].lower().removesuffix("s"))


def figures(photos, table, column, labels):
    rows = read_table(table, {"image": ["image"], "caption": [column]})
    said = {Path(row.text("image")).name: row.text("caption") for row in rows}
    counts = Counter(tuple(words(text)) for text in said.values())
    judged = table.with_name(f"{table.stem}-{column}.tsv")
    judged.write_text("image\tcaption\n" + "".join(f"{i}\t{t}\n" for i, t in said.items()), "utf-8")
    findings = pragcli.audit(photos, captions=judged, verifier="none")
    any_type = "|".join({type_pattern(row.text("type")) for row in labels.values()})
    typed = {name: text for name, text in said.items() if says(any_type, text)}
    coloured = {n: t for n, t in said.items() if colours(t) and colours(labels[n].text("colour"))}

    def share(outcomes):
        return f"{100 * sum(outcomes) / len(outcomes):.0f} of {len(outcomes)}"

    return [
        share([counts[tuple(words(text))] == 1 for text in said.values()]),
        share([finding.rank == 1 for finding in findings]),
        share([bool(colours(t) & colours(labels[n].text("colour"))) for n, t in coloured.items()]),
        share([says(type_pattern(labels[n].text("type")), t) for n, t in typed.items()]),
    ]


def main(data: Path, out: Path = Path("runs/catalogue"), count: int = 200, only: str = ""):
    """Print per cents. Run again, it reuses the captions and their times. `only` names a system."""
    rows = read_table(data / "catalogue/products.csv", {"image": ["image"]})
    labels = {row.text("image"): row for row in rows}
    (photos := out / "photos").mkdir(parents=True, exist_ok=True)
    for name in shuffled(sorted(labels), 0)[:count]:
        if not (photos / name).exists():
            shutil.copy(data / "catalogue/images" / name, photos)
    results = []
    for system, options in (("literal", ["--method", "literal"]), ("default", [])):
        if only not in ("", system):
            continue
        table, timing = out / f"{system}.csv", out / f"{system}.seconds"
        if not timing.exists():
            began, command = time.monotonic(), ["describe", photos, "--out", table, *options]
            subprocess.run([sys.executable, "-m", "pragcli", *command, "--force"], check=True)
            timing.write_text(str(time.monotonic() - began))
        speed = f"{60 * count / float(timing.read_text()):.1f}"
        results.append([system, *figures(photos, table, "caption", labels), speed])
        if system == "default":
            results.append(["its literal", *figures(photos, table, "literal", labels), ""])
    headers = ["", "unique", "finds its photo", "colour agrees", "type agrees", "photos a minute"]
    print(tabulate(results, headers, "github"))


if __name__ == "__main__":
    typer.run(main)
