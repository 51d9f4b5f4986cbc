import json
import pickle

import pytest
import torch

from pragcli.core.files import write_json
from pragcli.datasets.regions import read_regions
from pragcli.items.workspace import Workspace
from pragcli.photos.opening import open_photo
from pragcli.run.directory import Run
from tests.conftest import TINY_ENCODER, Pragcap, real_data
from tests.drawn_scenes import PLACES, REFERENCES, draw_scenes


@pytest.fixture
def scenes(tmp_path):
    draw_scenes(folder := tmp_path / "scenes", count=5)
    return folder


def prep(folder, name=REFERENCES):
    return ("prep-regions", folder / name, "--images", folder / "images", *TINY_ENCODER)


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    write_json(path, content)


def test_a_region_speaker_learns_to_say_where(tmp_path):
    draw_scenes(folder := tmp_path / "scenes", count=60)
    pragcap = Pragcap(tmp_path / "run")
    assert pragcap.json(*prep(folder))["trials"]["regions test"] == 36
    pragcap("train", "--epochs", 8, "--batch-size", 24)
    pragcap("train", "--objective", "mmi-margin", "--temperature", 5, "--batch-size", 24)
    assert "trials/regions.train" in Run(pragcap.run).find("models/mmi-margin").manifest.needs
    pragcap("train", "--name", "judge", "--seed", 1, "--epochs", 8, "--batch-size", 24)
    located, scores = {}, {}
    for method in ("bounded-is", "literal"):
        out = tmp_path / f"{method}.jsonl"
        said = pragcap.lines("decode", "--method", method, "--speaker", "mmi-margin", "--out", out)
        located[method] = sum(PLACES[int(line["id"]) % 3] in line["caption"] for line in said)
        scores[method] = pragcap.json("score", out, "--listener", "judge")["metrics"]
    assert located["bounded-is"] > located["literal"] + 8
    assert scores["bounded-is"]["accuracy"]["value"] > scores["literal"]["accuracy"]["value"]
    human = pragcap.json("score", "--listener", "judge")["metrics"]["accuracy"]
    assert human == scores["literal"]["reference_accuracy"] and human["value"] > 50

    boxes = [a["bbox"] for a in json.loads((folder / "instances.json").read_text())["annotations"]]
    loose = [folder / "images/1.png", *(f"--box={','.join(map(str, b))}" for b in boxes[3:6])]
    [described] = pragcap.lines(
        "describe",
        *loose,
        "--speaker",
        "mmi-margin",
        "--method",
        "literal",
        "--beam",
        2,
        "--no-repeat",
        0,
    )
    assert described["literal"] == next(line["caption"] for line in said if line["id"] == "3")


def test_a_regions_features_are_its_crop_its_photo_and_its_place(pragcap, scenes):
    from pragcli.models.encoders.timm_encoder import TimmEncoder

    pragcap(*prep(scenes))
    space, encoder = Workspace(pragcap.run), TimmEncoder("test_resnet", pretrained=False)
    item = space.items["4"]
    x, y, side, _ = item.box
    photos = [open_photo(scenes / "images/1.png", box) for box in (item.box, None)]
    with torch.no_grad():
        pooled = encoder(torch.stack(list(map(encoder.pixels, photos))))["pooled"].flatten()
    place = [x / 192, y / 192, (x + side) / 192, (y + side) / 192, side**2 / 192**2]
    [stored] = space.read("region", ["4"]).tolist()
    assert stored == pytest.approx([*pooled.tolist(), *place], rel=2e-3, abs=1e-3)


def test_distractors_are_the_others_of_the_category(scenes):
    def change(content):
        content["annotations"][1]["category_id"] ^= 1
        extra = content["annotations"][0]
        content["annotations"] += [extra | {"id": 90}, extra | {"id": 91, "iscrowd": 1}]

    edit(scenes / "instances.json", change)
    items, targets = read_regions(scenes / REFERENCES, None, scenes / "images", 0)
    among = {item.id: item.among for item in items}
    assert (among["0"], among["1"]) == (("2", "90"), ()) and not {"1", "90"} & targets.keys()


def test_a_python_2_pickle_and_google_refexp(pragcap, scenes):
    (scenes / "refs(unc).p").write_bytes(
        b"(lp0\n(dp1\nS'ref_id'\nI7\nsS'ann_id'\nL4L\nsS'image_id'\nI1\nsS'split'\nS'testA'\n"
        b"sS'sentences'\n(lp2\n(dp3\nS'raw'\nS'caf\\xc3\\xa9 ball'\nsasa."
    )
    assert pragcap.json(*prep(scenes, "refs(unc).p"))["trials"] == {"regions test": 1}
    [trial] = Workspace(pragcap.run).trial_set(None, None).trials
    assert (trial.references, trial.group, len(trial.distractors)) == (("café ball",), "testA", 2)

    refexps = [{"refexp_id": n, "raw": f"thing {n}"} for n in range(15)]
    annotations = [{"annotation_id": n, "image_id": n // 3, "refexp_ids": [n]} for n in range(15)]
    write_json(scenes / "google.json", {"annotations": annotations, "refexps": refexps})
    pragcap(*prep(scenes, "google.json"), "--force")
    items = Workspace(pragcap.run).items
    assert items["7"].captions == ("thing 7",)
    assert len({(item.image, item.split) for item in items.values()}) == 5


def test_a_pickle_runs_no_code(pragcap, scenes):
    class Planted:
        def __reduce__(self):
            return open, (str(scenes / "ran"), "w")

    (scenes / REFERENCES).write_bytes(pickle.dumps([Planted()]))
    assert "only data is read" in pragcap.error(*prep(scenes))
    assert not (scenes / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bbox": [5, 5, 0, 9]}, "[5, 5, 0, 9] of annotation 4 has no area"),
        ({"bbox": [192, 5, 9, 9]}, "of annotation 4 is outside 1.png"),
        ({"id": 99}, "reference 4 needs annotation 4"),
    ],
)
def test_a_bad_annotation_is_named(pragcap, scenes, change, message):
    edit(scenes / "instances.json", lambda content: content["annotations"][4].update(change))
    assert message in pragcap.error(*prep(scenes))


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ("5.5,5,0,9", "5.5,5,0,9 has no area"),
        ("200,5,9,9", "200,5,9,9 is outside"),
        ("1,2,3", "four numbers"),
        ("1,2,3,nan", "four numbers"),
    ],
)
def test_a_bad_box_is_named(pragcap, scenes, box, message):
    for command in (("describe",), ("pick", "a ball")):
        photo = scenes / "images/0.png"
        assert message in pragcap.error(*command, photo, "--box", "0,0,9,9", "--box", box)


def test_a_box_is_described_and_picked_as_its_crop_would_be(pragcap, tiny, bird_photos, tmp_path):
    crops = [tmp_path / "top.png", tmp_path / "bottom.png"]
    for crop, top in zip(crops, (0, 64), strict=True):
        open_photo(bird_photos[0]).crop((10, top, 110, top + 60)).save(crop)
    boxed = (bird_photos[0], "--box", "10,0,100,60", "--box", "10, 64, 100, 60")
    for command, key in (
        (("describe", "--speaker", tiny / "llava", "--method", "is"), "caption"),
        (("pick", "a red bird", "--listener", tiny / "clip"), "probability"),
    ):
        found = [
            [line[key] for line in pragcap.lines(*command, *given)] for given in (boxed, crops)
        ]
        assert found[0] == found[1]
    assert sum(found[0]) == pytest.approx(1) and found[0][0] != found[0][1]


def test_the_real_coco_boxes():
    coco = real_data("coco")
    items, targets = read_regions(coco / "annotations/instances_val2017.json", None, coco, 110)
    assert len(targets) == len(items) == 124
