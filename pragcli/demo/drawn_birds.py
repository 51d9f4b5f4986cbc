"""Draws birds in CUB's file layout, for the demo and the tests.

Species of a family look alike but for a crown, throat or bill. Most captions describe what the
family shares, as people's do, so a literal speaker seldom says what tells two species apart.
"""

import random
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw

from pragcli.core.files import write_jsonl, write_text

JUSTIFICATIONS = "justifications.jsonl"

_SIZE = 128
_COLOURS = {
    "red": (205, 40, 40),
    "blue": (50, 90, 210),
    "green": (60, 150, 70),
    "yellow": (240, 210, 50),
    "orange": (240, 140, 30),
    "black": (25, 25, 25),
    "white": (245, 245, 240),
    "grey": (135, 135, 140),
    "brown": (125, 85, 50),
}
_PARTS = ("wing", "belly", "crown", "throat", "bill")
_FAMILIES = {
    "Warbler": ("green", "yellow", "green", "yellow", "black"),
    "Sparrow": ("brown", "white", "brown", "white", "grey"),
    "Tern": ("grey", "white", "black", "grey", "yellow"),
}
_MARKS = {
    "Warbler": (("crown", "red"), ("crown", "blue"), ("throat", "black"), ("bill", "orange")),
    "Sparrow": (("crown", "yellow"), ("throat", "red"), ("throat", "blue"), ("bill", "black")),
    "Tern": (("crown", "orange"), ("throat", "green"), ("bill", "red"), ("bill", "blue")),
}
_PLAIN = (
    "this bird has {wing} wings and a {belly} belly",
    "this bird has {wing} wings and a {belly} belly",
    "a small bird with {wing} wings and a {belly} belly",
)
_DETAILED = (
    "this bird has a {colour} {part} and {wing} wings",
    "a small bird with a {colour} {part} and a {belly} belly",
    "this is a {wing} bird with a {colour} {part}",
)


@dataclass(frozen=True)
class Species:
    number: int
    family: str
    mark: str  # the part that sets it apart
    colours: dict[str, str]

    @property
    def folder(self) -> str:
        look = {"crown": "crowned", "throat": "throated", "bill": "billed"}[self.mark]
        return f"{self.number:03d}.{self.colours[self.mark].title()}_{look}_{self.family}"

    def sentence(self, template: str, part: str) -> str:
        return template.format(colour=self.colours[part], part=part, **self.colours)


def all_species() -> list[Species]:
    marks = [(family, *mark) for family, listed in _MARKS.items() for mark in listed]
    return [
        Species(n, family, part, dict(zip(_PARTS, _FAMILIES[family], strict=True)) | {part: colour})
        for n, (family, part, colour) in enumerate(marks, 1)
    ]


def draw_birds(folder: Path, photos_a_species: int = 30, seed: int = 0) -> None:
    """Write photos, captions, attributes and justifications into `folder`."""
    rng, root, flock = random.Random(seed), folder / "CUB_200_2011", all_species()
    lists: dict[str, list[str]] = {}
    justifications = []
    birds = [(species, copy) for species in flock for copy in range(photos_a_species)]
    for id_, (species, copy) in enumerate(birds, 1):
        name = f"{species.folder}/{species.folder[4:]}_{copy:04d}"
        picture, box = _draw(species, rng)
        (root / "images" / species.folder).mkdir(parents=True, exist_ok=True)
        picture.save(root / "images" / f"{name}.jpg", quality=92)
        captions = "".join(f"{_caption(species, rng)}.\n" for _ in range(10))
        write_text(folder / "text_c10" / f"{name}.txt", captions)
        for file, value in (
            ("images", f"{name}.jpg"),
            ("image_class_labels", species.number),
            ("train_test_split", copy % 2),
            ("bounding_boxes", " ".join(f"{edge:.1f}" for edge in box)),
        ):
            lists.setdefault(file, []).append(f"{id_} {value}")
        relatives = [s for s in flock if s.family == species.family and s is not species]
        if copy % 2 == 0:
            sentences = [species.sentence(template, species.mark) for template in _DETAILED]
            distractor = rng.choice(relatives).folder
            justifications.append(
                {"image": f"{name}.jpg", "distractor": distractor, "justification": sentences}
            )
    lists["classes"] = [f"{species.number} {species.folder}" for species in flock]
    for file, lines in (lists | _attribute_lists(flock, [s for s, _ in birds])).items():
        write_text(root / f"{file}.txt", "\n".join(lines) + "\n")
    write_jsonl(folder / JUSTIFICATIONS, justifications)


def _attribute_lists(flock: list[Species], birds: list[Species]) -> dict[str, list[str]]:
    attributes = list(enumerate(((part, colour) for part in _PARTS for colour in _COLOURS), 1))
    return {
        "../attributes": [f"{n} has_{part}_color::{colour}" for n, (part, colour) in attributes],
        "attributes/class_attribute_labels_continuous": [
            " ".join(str(100.0 * (s.colours[part] == colour)) for _, (part, colour) in attributes)
            for s in flock
        ],
        "attributes/image_attribute_labels": [
            f"{id_} {n} {int(species.colours[part] == colour)} 4 0.0"
            for id_, species in enumerate(birds, 1)
            for n, (part, colour) in attributes
        ],
    }


def _caption(species: Species, rng: random.Random) -> str:
    if rng.random() < 0.5:
        return species.sentence(rng.choice(_PLAIN), "wing")
    part = rng.choice((species.mark, "crown", "throat", "bill"))
    return species.sentence(rng.choice(_DETAILED), part)


def _draw(species: Species, rng: random.Random) -> tuple[Image.Image, tuple[float, ...]]:
    """Return a picture of one bird at a random place and size, and its box."""
    sharp = 3 * _SIZE  # drawn large and shrunk, for smooth edges
    sky = (rng.randint(165, 205), rng.randint(195, 220), rng.randint(195, 240))
    picture = Image.new("RGB", (sharp, sharp), sky)
    pen, side = ImageDraw.Draw(picture), rng.uniform(0.75, 0.95) * sharp
    left, top = rng.uniform(0, sharp - side), rng.uniform(0, sharp - side)
    colour = {part: _COLOURS[name] for part, name in species.colours.items()}

    def at(*shares: float) -> list[float]:
        return [(left, top)[axis % 2] + side * share for axis, share in enumerate(shares)]

    pen.line(at(-1, 0.95, 2, 0.9), fill=(95, 75, 60), width=12)
    for leg in (0.45, 0.55):
        pen.line(at(leg, 0.75, leg, 0.92), fill=(60, 50, 45), width=5)
    pen.polygon(at(0.3, 0.5, 0.0, 0.7, 0.06, 0.78, 0.35, 0.68), fill=colour["wing"])
    pen.ellipse(at(0.22, 0.36, 0.78, 0.8), fill=colour["belly"])
    pen.ellipse(at(0.18, 0.36, 0.62, 0.66), fill=colour["wing"])
    pen.polygon(at(0.82, 0.24, 1.0, 0.31, 0.82, 0.36), fill=colour["bill"])
    head = at(0.53, 0.12, 0.87, 0.46)
    pen.ellipse(head, fill=colour["wing"])
    pen.chord(head, 195, 335, fill=colour["crown"])
    pen.ellipse(at(0.64, 0.34, 0.82, 0.52), fill=colour["throat"])
    pen.ellipse(at(0.74, 0.25, 0.79, 0.3), fill="black", outline="white", width=2)
    box = (left / 3, top / 3, side / 3, side / 3)
    return picture.resize((_SIZE, _SIZE), Image.Resampling.LANCZOS), box
