"""Photos of two flat colours, with a speaker and a listener whose answers are known."""

from functools import cache

import numpy as np
from PIL import Image

import pragcli

COLOURS = {
    "red": (220, 0, 0),
    "green": (0, 200, 0),
    "blue": (0, 0, 220),
    "white": (255, 255, 255),
    "black": (0, 0, 0),
}
WORDS = ["<end>", "A", "photo", "of", "a", "flag", "banner", "with", "stripe", *COLOURS]


def draw(path, main, stripe, side=64):
    """Save a flag of one colour, with a stripe of another along its lower edge."""
    path.parent.mkdir(parents=True, exist_ok=True)
    photo = Image.new("RGB", (side, side), COLOURS[main])
    photo.paste(COLOURS[stripe], (0, side * 3 // 4, side, side))
    photo.save(path)
    return path


def colours_of(content):
    return _colours(content, content.path.read_bytes())


@cache
def _colours(content, file):
    """The speaker asks at every word, so a photo is decoded only once for each `file`."""
    photo = content.image()
    pixels = [photo.getpixel((1, 1)), photo.getpixel((1, photo.height - 1))]
    return [min(COLOURS, key=lambda c: np.abs(np.subtract(COLOURS[c], p)).sum()) for p in pixels]


@pragcli.speaker(WORDS)
def flags(content, words):
    """Say "A photo of a red flag", and less often go on "with a blue stripe"."""
    main, stripe = colours_of(content)
    steps = [{"A": 1}, {"photo": 1}, {"of": 1}, {"a": 1}, {main: 1}]
    steps += [{"flag": 0.95, "banner": 0.05}, {"<end>": 0.6, "with": 0.4}]
    steps += [{"a": 1}, {stripe: 1}, {"stripe": 1}]
    chances = steps[len(words)] if len(words) < len(steps) else {"<end>": 1}
    return np.log([chances.get(word, 1e-12) for word in WORDS])


def hears_colours(sentences, candidates):
    """A photo loses for each colour that the sentence names wrongly."""
    return [
        [
            -4.0 * sum(map(str.__ne__, [w for w in text.split() if w in COLOURS], colours_of(one)))
            for one in each
        ]
        for text, each in zip(sentences, candidates, strict=True)
    ]
