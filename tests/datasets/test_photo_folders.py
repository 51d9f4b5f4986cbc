"""Which files of a folder are photos, and which captions are theirs."""

import textwrap

import pytest
from PIL import Image

from pragcli.collection.facts import KnownFacts
from pragcli.core.errors import UserError
from pragcli.core.records import Item
from pragcli.datasets.folder import read_folder
from pragcli.datasets.groups import group_trials
from pragcli.photos.listing import list_photos
from pragcli.photos.matching import CocoPhotoIndex, ItemIndex, PhotoIndex
from pragcli.photos.opening import open_photo


def photos(folder, *names, colour="red"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (16, 16), colour).save(folder / name, "PNG")
    return folder


def captions(folder, table=None):
    return {item.id: list(item.captions) for item in read_folder(folder, table) if item.captions}


@pytest.mark.parametrize("suffix", ["jp2", "TGA", "ppm", "pcx", "sgi", "dds", "ico", "jpe"])
def test_rarer_formats_are_read(tmp_path, suffix):
    Image.new("RGB", (16, 16), "blue").save(tmp_path / f"a.{suffix}")
    [name] = list_photos(tmp_path)
    assert open_photo(tmp_path / name).getpixel((8, 8)) == pytest.approx((0, 0, 255), abs=2)


def test_other_pictures_are_named(tmp_path, caplog):
    for name in ("b.JXL", "c.svg", "d.pef", "notes.txt"):
        (tmp_path / name).write_bytes(b"\xff\x0a")
    assert list_photos(photos(tmp_path, "a.png")) == ["a.png"]
    assert "b.JXL, c.svg, d.pef" in caplog.text and "notes" not in caplog.text


def test_bins_thumbnails_and_masks_are_no_photos(tmp_path):
    real = ["#1/a.jpg", "@home/a.jpg", "face.jpg", "face_mask.png", "recycler/a.jpg"]
    bins = ["#recycle", "2024/@eaDir/a.jpg", "@Recycle", "$Recycle.Bin/S-1", "x Previews.lrdata"]
    masks = ["face-masklabel.png", "face-condlabel.png", "face.jpg.mask.png"]
    photos(tmp_path, *real, *masks, *(f"{name}/b.jpg" for name in bins))
    assert list_photos(tmp_path) == real
    assert list_photos(tmp_path / "#recycle") == ["b.jpg"]


PROSE = "A brown dog runs along the beach with a stick in its mouth, and two gulls follow it. " * 3
FIVE = ["A dog runs.", "a dog on sand", "Two gulls. A dog.", "A brown dog.", "A wet dog."]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        "It shows a dog.\n\n**Setting:**\n- It is outdoors.\n",
        "A dog\n- brown fur\n- red collar",
        "# Dog\nIt is brown.",
        "It shows a dog.\n\nThe light is soft.\n",
        "\n\n".join([PROSE] * 6),
        textwrap.fill(PROSE, 72),
    ],
    ids=["markdown", "list", "heading", "two paragraphs", "six paragraphs", "wrapped"],
)
def test_running_text_is_one_caption(tmp_path, text, newline):
    (tmp_path / "a.txt").write_text(text, newline=newline)
    assert captions(photos(tmp_path, "a.jpg")) == {"a.jpg": [" ".join(text.split())]}


@pytest.mark.parametrize("between", ["\n", "\r\n", "\n\n", "\r\r\n"])
def test_a_caption_on_each_line_stays_so(tmp_path, between):
    (tmp_path / "a.txt").write_text(between.join([*FIVE, "", ""]), newline="")
    assert captions(photos(tmp_path, "a.jpg")) == {"a.jpg": FIVE}


def test_photos_of_one_stem_get_their_own_captions(tmp_path):
    photos(tmp_path, "1.jpg")
    photos(tmp_path, "1.png", colour="blue")
    (tmp_path / "1.txt").write_text("a dog")
    (tmp_path / "1.png.txt").write_text("a blue bird")
    assert captions(tmp_path) == {"1.jpg": ["a dog"], "1.png": ["a blue bird"]}


def test_only_copies_share_a_text_file(tmp_path):
    (photos(tmp_path, "1.jpg", "1.png") / "1.txt").write_text("a dog")
    assert captions(tmp_path) == {"1.jpg": ["a dog"], "1.png": ["a dog"]}
    with pytest.raises(UserError, match=r"Rename it to 1\.jpg\.txt or 1\.png\.txt"):
        captions(photos(tmp_path, "1.png", colour="blue"))


def test_a_table_serves_a_copy_of_its_folder_but_no_other(tmp_path):
    photos(photos(tmp_path, "cats/1.jpg", "copies/1.jpg"), "dogs/1.jpg", colour="blue")
    (table := tmp_path / "a.csv").write_text("image,caption\ncats/1.jpg,a cat")
    assert captions(tmp_path / "copies", table) == {"1.jpg": ["a cat"]}
    with pytest.raises(UserError, match=r"not there: cats/1\.jpg"):
        captions(tmp_path / "dogs", table)


def test_a_path_never_finds_another_folders_photo(tmp_path):
    folder = photos(tmp_path / "set", "dogs/1.jpg", "dogs/2.jpg")
    (table := tmp_path / "a.csv").write_text("image,caption\ncats/1.jpg,a cat\n2.jpg,a dog")
    assert captions(folder, table) == {"dogs/2.jpg": ["a dog"]}
    items = read_folder(folder, None)
    assert ItemIndex(items).find("cats/1.jpg", "") is None
    assert CocoPhotoIndex(["dogs/1.jpg"]).find("cats/1.jpg", "") is None
    table.write_text("image,caption\nC:\\old\\Dogs\\1.jpg,a dog")
    assert captions(folder, table) == {"dogs/1.jpg": ["a dog"]}
    table.write_text("image,caption\nhttps://example.org/files/2.jpg,a pup")
    assert captions(folder, table) == {"dogs/2.jpg": ["a pup"]}


def test_facts_never_go_to_another_folders_photo(tmp_path):
    (table := tmp_path / "a.csv").write_text("image,kind\ncats/1.jpg,cat\nset/dogs/2.jpg,dog")
    ids = [str(tmp_path / "set/dogs" / name) for name in ("1.jpg", "2.jpg")]
    facts = KnownFacts(table, ids, None, group_by="kind", folder=tmp_path / "set")
    assert list(map(facts.group, ids)) == ["", "dog"]


def test_only_the_root_of_typed_paths_may_have_another_name():
    index = PhotoIndex(["photos/dogs/1.jpg", "photos/2.jpg"])
    found = [index.find(name, "") for name in ("old/dogs/1.jpg", "old/2.jpg", "cats/1.jpg")]
    assert found == ["photos/dogs/1.jpg", "photos/2.jpg", None]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("metadata.parquet", "PAR1", r"metadata\.parquet"),
        ("metadata.csv", "file_name,blip\na.jpg,a dog on the sand", "`column` caption="),
        ("metadata.csv", "file_name,text\nb.jpg,a dog", r"not there: b\.jpg"),
    ],
)
def test_an_imagefolders_captions_are_never_passed_over(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        read_folder(photos(tmp_path, "a.jpg"), None)


def test_an_imagefolder_of_labels_keeps_its_splits_and_text_files(tmp_path):
    (tmp_path / "metadata.csv").write_text("file_name,label,split\na.jpg,sea bird,test")
    (tmp_path / "a.txt").write_text("a gull")
    [item] = read_folder(photos(tmp_path, "a.jpg"), None)
    assert (item.split, item.captions) == ("test", ("a gull",))


def test_a_group_in_several_splits_is_divided():
    splits = {"a": "train", "b": "train", "c": "test", "d": "test", "e": "val"}
    items = {id_: Item(id=id_, split=split) for id_, split in splits.items()}
    trials = group_trials(items, dict.fromkeys(items, "mugs"), 3, 0)
    faced = {trial.id: [other.item for other in trial.distractors] for trial in trials}
    assert faced == {"a": ["b"], "b": ["a"], "c": ["d"], "d": ["c"]}
