"""Counts false and missed duplicates among photos, their copies, and drawn pictures with text."""

import io
import random
from collections import Counter
from pathlib import Path

import typer
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont
from tabulate import tabulate

from pragcli.photos.duplicates import is_copy, originals, summary
from pragcli.photos.listing import list_photos
from pragcli.photos.opening import open_photo

WORDS = ["order", "total", "invoice", "shipped", "account", "settings", "delivery", "payment"]
FONTS = ["DejaVu Sans", "DejaVu Serif", "DejaVu Sans Mono", "STIXGeneral"]


def saved(picture, kind="JPEG", quality=85, scale=1, resample=Image.Resampling.LANCZOS):
    size = [round(side * scale) for side in picture.size]
    picture.resize(size, resample).save(file := io.BytesIO(), kind, quality=quality)
    return Image.open(file).convert("RGB")


COPIES = {
    "JPEG 85": saved,
    "JPEG 50": lambda picture: saved(picture, quality=50),
    "WebP 75": lambda picture: saved(picture, "WEBP", 75),
    "3/4, bilinear": lambda picture: saved(picture, "BMP", 0, 0.75, Image.Resampling.BILINEAR),
    "1/2, JPEG 85": lambda picture: saved(picture, scale=0.5),
    "1/4, JPEG 75": lambda picture: saved(picture, "JPEG", 75, 0.25, Image.Resampling.BICUBIC),
}


def write(picture, place, text, size, rng, fill="black"):
    font = ImageFont.truetype(font_manager.findfont(rng.choice(FONTS)), size)
    ImageDraw.Draw(picture).text(place, text, fill, font)
    return picture


def screenshot(rng, photo, digit):
    page = Image.new("RGB", rng.choice([(1280, 720), (1920, 1080)]), "white")
    size, ink = rng.randint(12, 18), rng.choice(["black", "#666666", "#1a55cc"])
    for line in range(12):
        write(page, (40, 40 + 40 * line), " ".join(rng.choices(WORDS, k=9)), size, rng)
    return write(page, (40, 600), f"Total 1{digit}4", size, rng, ink)


def bottle(rng, photo, digit):
    picture = Image.new("RGB", (600, 800), "white")
    ImageDraw.Draw(picture).rounded_rectangle(
        (200, 100, 400, 750), 60, f"#{rng.getrandbits(24):06x}"
    )
    ImageDraw.Draw(picture).rectangle((200, 380, 400, 520), "ivory")
    return write(picture, (220, 420), f"{digit}50 ml", rng.randint(14, 40), rng)


def label(rng, photo, digit):
    picture, x, y = photo.copy(), rng.randrange(photo.width - 90), rng.randrange(photo.height - 30)
    ImageDraw.Draw(picture).rectangle((x, y, x + 90, y + 30), "white")
    return write(picture, (x + 4, y + 4), f"{digit}50 ml", rng.randint(12, 20), rng)


def chart(rng, photo, digit):
    picture = Image.new("RGB", (800, 600), "white")
    for x in range(80, 720, 80):
        ImageDraw.Draw(picture).rectangle((x, rng.randint(100, 500), x + 50, 550), "steelblue")
    return write(picture, (300, 30), f"Sales in 202{digit}", rng.randint(12, 20), rng)


def pairs(photos, half, count):
    """Yield a kind of pair, whether it is a copy, its two pictures, and any others beside them."""
    chosen = random.Random(0).sample(photos, count)
    for number, path in enumerate(chosen):
        photo, seed = open_photo(path), f"{half} {number}"
        for name, copy in COPIES.items():
            yield f"photo; {name}", True, photo, copy(photo)
        draw = (screenshot, bottle, label, chart)[number % 4]
        digits = random.Random(seed).sample(range(10), 2)
        one, other = (draw(random.Random(seed), photo, digit) for digit in digits)
        yield "one digit; both lossless", False, one, other
        yield "one digit; both JPEG 85", False, saved(one), saved(other)
        for name, copy in COPIES.items():
            yield f"drawn; {name}", True, one, copy(one)
            yield f"one digit; {name}", False, one, copy(other)
        yield (
            "one digit; 1/4, beside its original",
            False,
            one,
            COPIES["1/4, JPEG 75"](other),
            other,
        )


def sets_of(pictures, read):
    summaries = {name: summary(read(name)) for name in pictures}
    return originals(summaries, lambda one, other: is_copy(read(one), read(other)))


def main(folders: list[Path], half: int = 1, count: int = 120):
    """The thresholds were chosen on half 0."""
    halves = [[folder / name for name in list_photos(folder)][half::2] for folder in folders]
    wrong, total = Counter(), Counter()
    for number, photos in enumerate(halves):
        found = sets_of(photos, open_photo)
        print(
            f"Among {len(photos)} photos:", [(str(a), str(b)) for a, b in found.items() if a != b]
        )
        for kind, is_same, *pictures in pairs(photos, (half, number), count // len(halves)):
            row = "missed" if is_same else "false", kind
            wrong[row] += (sets_of(range(len(pictures)), pictures.__getitem__)[1] == 0) != is_same
            total[row] += 1
    rows = [[*row, wrong[row], total[row]] for row in sorted(total)]
    print(tabulate(rows, ["error", "pair", "count", "of"], "github"))


if __name__ == "__main__":
    typer.run(main)
