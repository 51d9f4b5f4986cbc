import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image

import pragcli
from pragcli.collection.describing import Describer
from pragcli.core import limits
from pragcli.datasets.coco import read_coco
from pragcli.datasets.folder import read_folder
from pragcli.items.workspace import Workspace
from pragcli.models.checkpoints import load_checkpoint
from pragcli.photos.listing import list_photos
from pragcli.photos.opening import BadPhoto, open_photo
from pragcli.tables.reading import table_text
from tests.conftest import TINY_ENCODER, real_data


def picture():
    """Black above, white below, and taller than wide."""
    image = Image.new("RGB", (32, 48), "white")
    image.paste("black", (0, 0, 32, 24))
    return image


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "my photos"
    (folder / "été").mkdir(parents=True)
    picture().convert("L").save(folder / "grey.JPG")
    picture().convert("CMYK").save(folder / "cmyk.jpeg")
    picture().save(folder / "été/café [1].webp")
    picture().save(folder / "really a png.jpg", "PNG")
    clear = Image.new("RGBA", (32, 48), (255, 0, 0, 0))
    clear.paste("black", (0, 0, 32, 24))
    clear.save(folder / "clear.png")
    Image.fromarray(np.asarray(picture().convert("L")).astype("uint16") * 254 + 300).save(
        folder / "deep.png"
    )
    exif = Image.Exif()
    exif[0x0112] = 6
    picture().rotate(90, expand=True).save(folder / "turned.jpg", exif=exif)
    for stray in ("notes.txt", "Thumbs.db", "._grey.JPG"):
        (folder / stray).write_text("not a photo")
    return folder


def test_photos_as_people_have_them_all_look_alike(source):
    names = list_photos(source)
    assert len(names) == 7
    for name in names:
        difference = np.asarray(open_photo(source / name), float) - np.asarray(picture())
        assert np.abs(difference).mean() < 4, name


def test_a_huge_photo_is_refused(source, monkeypatch):
    monkeypatch.setattr(limits, "PHOTO_PIXELS", 1000)
    with pytest.raises(BadPhoto, match="more than 1,000 pixels"):
        open_photo(source / "grey.JPG")


def test_a_table_finds_its_photos_however_they_are_typed(source, tmp_path, caplog):
    table = tmp_path / "captions.csv"
    table.write_text(
        "File name,Caption 1,Caption 2\nGREY.jpg,one,two\n"
        "C:\\x\\Été\\cafe\u0301 [1].webp,three,\n"
        "clear,four,\ngone.jpg,five,\n",
        encoding="utf-8",
    )
    found = {item.id: item.captions for item in read_folder(source, table) if item.captions}
    assert found == {
        "grey.JPG": ("one", "two"),
        "été/café [1].webp": ("three",),
        "clear.png": ("four",),
    }
    assert "gone.jpg" in caplog.text
    shutil.copy(source / "clear.png", source / "clear.bmp")
    with pytest.raises(pragcli.UserError, match="line 4: 'clear' could be"):
        read_folder(source, table)


def test_a_folder_without_captions_is_prepared(pragcap, source):
    facts = pragcap.json("prep-images", source, *TINY_ENCODER)
    assert facts["items"] == {"train": 0, "val": 4, "test": 3}
    assert "no training photos" in pragcap.error("train")


def test_karpathys_file_keeps_its_split(pragcap, tmp_path, bird_photos):
    (tmp_path / "val2014").mkdir()
    images = []
    for number, split in enumerate(["train", "restval", "val", "test", "test"]):
        shutil.copy(bird_photos[number], tmp_path / f"val2014/{number}.jpg")
        images.append(
            {"filepath": "val2014", "filename": f"{number}.jpg", "cocoid": 70 + number}
            | {"split": split, "sentences": [{"raw": "A bird.\n", "tokens": ["a", "bird"]}]}
        )
    (tmp_path / "val2014/4.jpg").unlink()
    (file := tmp_path / "dataset_coco.json").write_text(json.dumps({"images": images}))
    result = pragcap("prep-coco", file, "--images", tmp_path, *TINY_ENCODER)
    assert "val2014/4.jpg" in result.stderr
    assert "Karpathy's, from dataset_coco.json" in pragcap("status").stdout
    splits = {id_: item.split for id_, item in Workspace(pragcap.run).items.items()}
    assert splits == {"70": "train", "71": "train", "72": "val", "73": "test"}
    file.write_text('[{"image_id": 1, "caption": "results, not annotations"}]')
    assert "neither" in pragcap.error("prep-coco", file, "--images", tmp_path)


def test_coco_annotations_are_read_in_silence(tmp_path, bird_photos, capsys, caplog):
    images = [{"id": n, "file_name": photo.name} for n, photo in enumerate(bird_photos[:2])]
    annotations = [{"id": n, "image_id": str(n), "caption": "a bird"} for n in (0, 9)]
    (file := tmp_path / "c.json").write_text(
        json.dumps({"images": images, "annotations": annotations})
    )
    items = read_coco(file, bird_photos[0].parents[1])
    assert [item.captions for item in items] == [("a bird",), ()]
    assert "doesn't list: 9" in caplog.text
    assert capsys.readouterr().out == ""


def test_the_real_coco_and_flickr_files():
    coco, flickr = real_data("coco"), real_data("flickr8k")
    assert len(read_coco(coco / "annotations/captions_val2017.json", coco / "val2017")) == 315
    splits = [item.split for item in read_coco(flickr / "dataset_flickr8k.json", flickr / "images")]
    assert [splits.count(name) for name in ("train", "val", "test")] == [4000, 1000, 1000]


def test_fine_tuning_changes_the_encoder_and_decodes(photo_run):
    options = ("--model", "show-tell", "--finetune-encoder", "--limit", 4)
    weights = []
    for rate in (1e-9, 1e-2):
        photo_run(
            "train", *options, "--name", "tuned", "--epochs", 1, "--learning-rate", rate, "--force"
        )
        weights.append(load_checkpoint(photo_run.run / "models/tuned/best.safetensors")[1])
    first = "encoder.backbone.conv1.0.weight"
    assert 1e-5 < (weights[0][first] - weights[1][first]).abs().max() < 1e-3
    assert len(photo_run.lines("decode", "--method", "literal", "--speaker", "tuned")) == 14


def test_describe_needs_no_run(pragcap, tiny, bird_photos):
    [line] = pragcap.lines("describe", *bird_photos[:3], "--speaker", tiny / "llava")
    assert line["image"] == str(bird_photos[0])
    assert line["distractors"] == list(map(str, bird_photos[1:3]))
    assert not pragcap.run.exists()
    [same] = pragcli.describe(bird_photos[:3], speaker=str(tiny / "llava"))
    assert (same.caption, same.literal) == (line["caption"], line["literal"])
    every = pragcap.lines("describe", *bird_photos[:3], "--all", "--speaker", tiny / "llava")
    assert [one["image"] for one in every] == list(map(str, bird_photos[:3]))


def test_describe_a_folder_with_a_trained_speaker(photo_run, bird_photos, tmp_path):
    (folder := tmp_path / "birds").mkdir()
    for photo in bird_photos:
        shutil.copy(photo, folder)
    shutil.copy(bird_photos[0], folder / "copy.jpg")
    (folder / "broken.jpg").write_text("not a photo")
    command = ("describe", folder, "--speaker", "show-tell", "--out", tmp_path / "alt.csv")
    warnings = photo_run(*command).stderr
    assert "broken.jpg" in warnings
    assert "identical" in warnings
    with (tmp_path / "alt.csv").open(encoding="utf-8-sig") as file:
        rows = {row["image"]: row for row in csv.DictReader(file)}
    assert len(rows) == 13
    assert bird_photos[0].name not in rows[str(folder / "copy.jpg")]["distractors"]
    assert all(row["distractors"].count(" | ") == 1 for row in rows.values())


def test_describe_names_what_is_wrong_with_its_photos(pragcap, tiny, bird_photos, tmp_path):
    speaker = ("--speaker", tiny / "blip")
    result = pragcap("describe", bird_photos[0], bird_photos[0], *speaker, "--json")
    line = json.loads(result.stdout)
    assert "identical" in result.stderr
    assert line["caption"] == line["literal"]
    (tmp_path / "cut.jpg").write_bytes(bird_photos[0].read_bytes()[:900])
    assert "cut.jpg" in pragcap.error("describe", bird_photos[0], tmp_path / "cut.jpg", *speaker)
    assert "no photo" in pragcap.error("describe", bird_photos[0], tmp_path / "gone.jpg", *speaker)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    text = table_text(tmp_path / "out.csv", [{"image": "=1+1.jpg", "caption": "@home"}])
    assert text.splitlines()[1] == "'=1+1.jpg,'@home"


def test_an_interrupted_describe_adds_the_rest(pragcap, tiny, bird_photos, tmp_path, monkeypatch):

    command = ("describe", *bird_photos[:3], "--all", "--speaker", tiny / "blip", "--batch-size", 1)
    pragcap(*command, "--out", whole := tmp_path / "whole.csv")
    work, calls = Describer.describe_batch, []

    def stop_once(*arguments):
        calls.append(arguments[1][0].id)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return work(*arguments)

    monkeypatch.setattr(Describer, "describe_batch", stop_once)
    out = tmp_path / "out.csv"
    assert pragcap.invoke(*command, "--out", out).exit_code == 130
    assert "--force" in pragcap.error(*command, "--out", out, "--samples", 2)
    pragcap(*command, "--out", out)
    assert out.read_bytes() == whole.read_bytes() and calls.count(str(bird_photos[0])) == 1
