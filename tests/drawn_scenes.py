"""Drawn scenes in RefCOCO's file layout, for showing training on regions without that data set."""

import pickle
import random
import sys
from pathlib import Path

from PIL import Image, ImageDraw

from pragcli.core.files import write_json

REFERENCES = "refs(drawn).p"

_SIZE = 192
_SHAPES = ("ball", "box")
_COLOURS = ("red", "blue", "green", "yellow")
PLACES = ("left", "middle", "right")


def draw_scenes(folder: Path, count: int = 300, seed: int = 0) -> None:
    """Three objects of one shape a scene. Most expressions name a colour that two of them share."""
    rng, images, annotations, references = random.Random(seed), [], [], []
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for scene in range(count):
        picture = Image.new("RGB", (_SIZE, _SIZE), (rng.randint(200, 235),) * 3)
        pen, category = ImageDraw.Draw(picture), rng.randrange(len(_SHAPES))
        twice, once = rng.sample(_COLOURS, 2)
        for place, colour in enumerate(rng.sample([twice, twice, once], 3)):
            id_, side = 3 * scene + place, rng.randint(30, 54)
            x, y = 64 * place + rng.randint(2, 62 - side), rng.randint(2, _SIZE - side - 2)
            (pen.ellipse, pen.rectangle)[category]((x, y, x + side, y + side), fill=colour)
            annotations.append(
                {"id": id_, "image_id": scene, "category_id": category, "bbox": [x, y, side, side]}
            )
            plain = f"the {colour} {_SHAPES[category]}"
            said = rng.choices([plain, f"{plain} on the {PLACES[place]}"], [7, 3], k=3)
            references.append(
                {"ref_id": id_, "ann_id": id_, "image_id": scene}
                | {"split": ("val", "test", "train", "train", "train")[scene % 5]}
                | {"sentences": [{"raw": raw, "tokens": raw.split()} for raw in said]}
            )
        picture.save(folder / "images" / f"{scene}.png")
        images.append({"id": scene, "file_name": f"{scene}.png", "width": _SIZE, "height": _SIZE})
    categories = [{"id": number, "name": name} for number, name in enumerate(_SHAPES)]
    instances = {"images": images, "annotations": annotations, "categories": categories}
    write_json(folder / "instances.json", instances)
    (folder / REFERENCES).write_bytes(pickle.dumps(references, protocol=2))


if __name__ == "__main__":
    draw_scenes(Path(sys.argv[1]))
