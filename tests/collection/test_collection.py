"""A collection that changes, and a table that its user edits."""

import csv
import json
import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

import pragcli
from pragcli.collection.describing import Describer
from pragcli.collection.saving import Saver
from pragcli.collection.table import CaptionTable
from pragcli.core.workers import ShardFinished
from pragcli.models import presets
from pragcli.models.encoders import timm_encoder
from pragcli.tables.editing import EditableTable
from tests.colour_photos import draw, flags, hears_colours

RED, GREEN, BLUE = (f"A photo of a {colour} flag" for colour in ("red", "green", "blue"))
TABLE = Path("alt.csv")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Three flags in `photos`, and a small untrained encoder to find their look-alikes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pragcli.collection.table._SECONDS_TO_SETTLE", 0)
    monkeypatch.setitem(presets.ENCODERS, "small", "test_resnet")
    create = timm_encoder._create
    monkeypatch.setattr(timm_encoder, "_create", lambda name, _, seed: create(name, False, seed))
    for colour in ("red", "green", "blue"):
        draw(Path(f"photos/{colour}.png"), colour, "white")


@pytest.fixture
def described(monkeypatch):
    """The names of the photos that have cost the speaker's time."""
    names, work = [], Describer.describe_batch

    def note(self, trials):
        names.extend(Path(trial.id).name for trial in trials)
        return work(self, trials)

    monkeypatch.setattr(Describer, "describe_batch", note)
    return names


def describe(photos="photos", out=TABLE, **options):
    listener = None if "method" in options else hears_colours
    options = {"speaker": flags, "listener": listener, "distractors": 9} | options
    return pragcli.describe(photos, out=out, **options)


def rows(encoding="utf-8-sig", **dialect):
    with TABLE.open(encoding=encoding, newline="") as file:
        return {
            Path(row["image"]).name.removesuffix(".png"): row
            for row in csv.DictReader(file, **dialect)
        }


def captions():
    return {name: row["caption"] for name, row in rows().items()}


def save(table, encoding="utf-8", **dialect):
    with TABLE.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(next(iter(table))), **dialect)
        writer.writeheader()
        writer.writerows(table)


def edit(name, **cells):
    save(
        [
            row | dict.fromkeys(cells.keys() - row.keys(), "") | (cells if key == name else {})
            for key, row in rows().items()
        ]
    )


def test_only_new_and_changed_photos_cost_time(described):
    assert [one.caption for one in describe()] == [BLUE, GREEN, RED]
    written = TABLE.stat().st_mtime_ns
    described.clear()
    os.utime("photos/red.png")
    Image.open("photos/blue.png").save("photos/blue.png", compress_level=0)
    assert len(describe()) == 3 and described == [] and TABLE.stat().st_mtime_ns == written
    draw(Path("photos/a/black.png"), "black", "white")
    draw(Path("photos/green.png"), "white", "green")
    describe()
    assert sorted(described) == ["black.png", "green.png"]
    assert list(captions().items()) == [
        ("blue", BLUE),
        ("green", "A photo of a white flag"),
        ("red", RED),
        ("black", "A photo of a black flag"),
    ]


@pytest.mark.parametrize(
    ("encoding", "separator"),
    [("cp1252", ";"), ("utf-16", "\t"), ("utf-8", ","), ("utf-8-sig", ";")],
)
def test_edits_columns_and_order_survive_a_spreadsheet(encoding, separator):
    describe()
    mine = [
        {"SKU": f" 00{n}", "Alt text": row["caption"], "image": row["image"], "confidence": "0,9"}
        | {"Total": "=A1*2", "note": 'two\nlines; "quoted"'}
        for n, row in enumerate(reversed(rows().values()))
    ]
    mine[0]["Alt text"] = "Un drapeau rouge, “éclatant”"
    save(mine, encoding, delimiter=separator)
    before = TABLE.read_bytes()
    draw(Path("photos/black.png"), "black", "white")
    assert describe()[-1].caption == mine[0]["Alt text"]
    assert TABLE.read_bytes().startswith(before)
    added = rows(encoding, delimiter=separator)["black"]
    assert added["Alt text"] == "A photo of a black flag" and added["confidence"].startswith("0,")


def test_a_title_empty_rows_and_a_link_stay(tmp_path):
    real = tmp_path / "real.csv"
    real.write_text(top := "sep=;\nMy flags\n\nPhoto;Caption\nRED.png;my red one\n\ngreen.png;\n")
    real.chmod(0o640)
    TABLE.symlink_to(real)
    describe()
    assert real.read_text() == f"{top[:-1]}{GREEN}\nphotos/blue.png;{BLUE}\n"
    assert TABLE.is_symlink() and real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("suffix", [".jsonl", ".json"])
def test_json_tables_keep_their_own_fields(suffix):
    describe(out=(out := TABLE.with_suffix(suffix)))
    out.write_text(out.read_text().replace(f'"caption": "{RED}"', '"caption": "mine", "n": [1]'))
    draw(Path("photos/black.png"), "black", "white")
    describe(out=out)
    text = out.read_text()
    found = json.loads(text) if suffix == ".json" else list(map(json.loads, text.splitlines()))
    assert (found[2]["caption"], found[2]["n"], len(found)) == ("mine", [1], 4)


def test_captions_follow_photos_that_are_renamed_swapped_or_moved(described, monkeypatch):
    describe()
    edit("red", caption="mine")
    for old, new in (("red", "x"), ("green", "red"), ("x", "green"), ("blue", "navy")):
        Path(f"photos/{old}.png").rename(f"photos/{new}.png")
    described.clear()
    describe()
    assert captions() == {"navy": BLUE, "red": GREEN, "green": "mine"}
    assert rows()["red"]["distractors"] == "photos/navy.png | photos/green.png"
    before, home = TABLE.read_bytes(), Path.cwd()
    monkeypatch.chdir("photos")
    describe(home / "photos", "../alt.csv")
    assert described == [] and (home / TABLE).read_bytes() == before


def test_a_missing_photo_is_reported_and_keeps_its_row(described, caplog):
    describe()
    edit("red", caption="mine")
    shutil.move("photos/red.png", "red.png")
    assert len(describe()) == 2 and "missing" in caplog.text and "red.png" in caplog.text
    assert (rows()["red"]["caption"], rows()["red"]["warning"]) == ("mine", "The photo is missing.")
    shutil.move("red.png", "photos/red.png")
    describe()
    assert (rows()["red"]["caption"], rows()["red"]["warning"]) == ("mine", "")
    Path("photos/green.png").replace("photos/red.png")
    describe()
    assert captions()["red"] == GREEN and "mine" in TABLE.read_text() and len(described) == 3


def test_an_edited_caption_outlasts_a_change_of_its_photo():
    describe()
    edit("red", caption="mine")
    draw(Path("photos/red.png"), "black", "red")
    describe()
    assert rows()["red"]["caption"] == "mine" and "changed" in rows()["red"]["warning"]
    edit("red", caption="mine again")
    describe()
    assert rows()["red"]["warning"] == ""


@pytest.mark.parametrize("cells", [{}, {"caption": "My red flag"}, {"reviewed": "Yes"}])
def test_a_new_photo_makes_a_caption_ambiguous(described, caplog, cells):
    describe()
    edit("red", **cells)
    described.clear()
    draw(Path("photos/new.png"), "red", "black")
    describe()
    assert "photos/red.png became ambiguous" in caplog.text
    assert captions()["new"] == f"{RED} with a black stripe"
    if cells:
        assert described == ["new.png"] and captions()["red"] == cells.get("caption", RED)
        assert "photos/new.png" in rows()["red"]["warning"]
    else:
        assert described == ["new.png", "red.png"]
        assert captions()["red"] == f"{RED} with a white stripe"
    before = TABLE.read_bytes()
    describe()
    assert TABLE.read_bytes() == before


def test_duplicates_are_named_and_share_a_caption(described, caplog):
    describe()
    described.clear()
    shutil.copy("photos/red.png", "photos/copy.png")
    draw(Path("photos/small.jpg"), "red", "white", side=48)
    describe()
    assert described == [] and "nearly identical" in caplog.text
    for name in ("red", "copy", "small.jpg"):
        row = rows()[name]
        assert (row["caption"], row["distinct"], row["duplicates"].count("|")) == (RED, "False", 1)
        assert float(row["confidence"]) < 0.34
    assert describe(out=None)[1].caption == RED and len(described) == 3


def test_other_options_need_a_choice(described):
    describe()
    edit("red", caption="mine")
    with pytest.raises(pragcli.UserError, match=r"wrote 2 of its.*`redo`.*`force`"):
        describe(prefix="New:")
    describe(prefix="New:", redo="unedited")
    assert list(captions().values()) == [f"New: {BLUE}", f"New: {GREEN}", "mine"]
    described.clear()
    for options in ({"redo": "nothing"}, {}):
        describe(**options)
    assert described == [] and captions()["blue"] == f"New: {BLUE}"
    describe(force=True)
    assert captions()["red"] == RED


@pytest.mark.parametrize("content", ["price,size\n1,2\n", "image,caption\ncat.png,a cat\n", "{}"])
def test_another_file_is_left_alone(content):
    TABLE.write_text(content)
    with pytest.raises(pragcli.UserError, match="exists"):
        describe()
    assert TABLE.read_text() == content


def test_an_edit_during_the_work_wins_and_a_stale_copy_costs_nothing(described, monkeypatch):
    describe()
    stale = TABLE.read_bytes()
    for colour in ("black", "white"):
        draw(Path(f"photos/{colour}.png"), colour, "red")
    draw(Path("photos/green.png"), "green", "black")
    describe(batch_size=1, on_each=lambda _: edit("green", caption="typed meanwhile"))
    assert captions()["green"] == "typed meanwhile" and len(captions()) == 5
    TABLE.write_bytes(stale)
    described.clear()
    describe()
    assert len(captions()) == 5 and described == []


def test_a_locked_table_loses_nothing(described, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    describe()
    before = TABLE.read_bytes()
    draw(Path("photos/black.png"), "black", "white")
    with monkeypatch.context() as patch, pytest.raises(pragcli.UserError, match="close it"):
        patch.setattr(EditableTable, "write", refuse)
        describe()
    assert TABLE.read_bytes() == before
    describe()
    assert len(captions()) == 4 and described.count("black.png") == 1


def test_a_kill_between_the_table_and_its_history(monkeypatch):
    describe()
    Path("photos/red.png").rename("x.png")
    Path("photos/blue.png").rename("photos/red.png")
    Path("x.png").rename("photos/blue.png")
    history = CaptionTable(TABLE).notes / "history.json"
    old = history.read_bytes()
    describe()
    history.rename(history.with_name("next.json"))
    history.write_bytes(old)
    describe()
    assert captions() == {"red": BLUE, "green": GREEN, "blue": RED}


def test_batches_that_never_reached_the_table_are_not_described_again(described, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Saver, "save", lambda _: None)
        with pytest.raises(ZeroDivisionError):
            describe(batch_size=2, on_each=lambda _: 1 / 0)
    assert not TABLE.exists()
    describe()
    assert described == ["blue.png", "green.png", "red.png"] and len(captions()) == 3


def test_features_are_cached_by_content(monkeypatch):
    draw(Path("photos/black.png"), "black", "white")
    first = describe(out=None, distractors=1)
    Path("photos").rename("moved")
    monkeypatch.setattr(timm_encoder, "_create", None)
    assert [d.caption for d in describe("moved", None, distractors=1)] == [d.caption for d in first]


def test_a_column_says_which_photos_are_told_apart():
    draw(Path("photos/other.png"), "red", "black")
    Path("facts.csv").write_text("File;Shop\nred.png;A\ngreen.png;a\nblue.png;B\nother.png;B\n")
    found = describe(out=None, facts="facts.csv", group_by="shop")
    assert [(one.caption, one.distractors) for one in found[2:]] == [
        (RED, ["photos/blue.png"]),
        (RED, ["photos/green.png"]),
    ]
    with pytest.raises(pragcli.UserError, match=r"no column 'brand'.*Shop"):
        describe(out=None, facts="facts.csv", group_by="brand")


def test_facts_go_into_each_photos_prompt(tiny, described):
    facts = Path("facts.csv")
    facts.write_text("image,Kind\nred.png,bird\ngreen.png,dog\nblue.png,bird\n")
    options = {"speaker": tiny / "llava", "method": "literal", "listener": None, "max_length": 3}
    found = describe(facts=facts, prompt="a {kind} | the {KIND}", **options)
    for one, kind in zip(found, ("bird", "dog", "bird"), strict=True):
        [alone] = describe(one.image, None, prompt=f"a {kind} | the {kind}", **options)
        assert one.caption == alone.caption and one.caption.startswith(f"the {kind}")
    facts.write_text(facts.read_text().replace("dog", "sky"))
    described.clear()
    assert (
        describe(facts=facts, prompt="a {kind} | the {KIND}", **options)[1].caption[:7] == "the sky"
    )
    assert described == ["green.png"]
    [told] = describe("photos/red.png", None, facts=facts, columns=["kind"], prompt="a", **options)
    assert told == describe("photos/red.png", None, prompt="Its kind is bird. a", **options)[0]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, f"{RED} with a white stripe"),
        ({"max_words": 9}, RED),
        ({"max_characters": 12}, "A red flag"),
        ({"max_words": 7, "drop_opening": True}, "A red flag with a white stripe"),
        ({"drop_opening": True, "prefix": "sks,", "max_words": 7}, "sks, a red flag"),
        ({"never": ["flag"]}, "A photo of a red banner with a white stripe"),
        ({"never": ["Red Flag"], "method": "literal", "listener": None}, "A photo of a red banner"),
        ({"method": "is", "listener": None, "lam": 0.1, "max_words": 6, "beam": 1}, RED),
    ],
)
def test_wording(options, expected):
    other = draw(Path("other.png"), "red", "black")
    [found] = describe(["photos/red.png", other], None, no_repeat=0, **options)
    assert (found.caption, found.warning) == (expected, None)


def test_a_sentence_is_never_cut_to_fit(caplog):
    [found] = describe(["photos/red.png", "photos/blue.png"], None, max_words=2)
    assert found.caption == "A red flag" and found.warning and "pass the limit" in caplog.text


def test_shards_share_a_folder_and_write_what_one_process_would(described):
    shutil.copy("photos/red.png", "photos/red-copy.png")
    expected = describe(out="whole.csv")
    described.clear()
    for shard in ("2/3", "0/3"):
        with pytest.raises(ShardFinished, match="of 4 photos are done"):
            describe(shard=shard)
    assert not TABLE.exists()
    assert describe(shard="1/3") == expected and len(described) == 3
    assert TABLE.read_bytes() == Path("whole.csv").read_bytes()


def test_shards_warn_of_a_missing_photo_once(caplog):
    describe()
    Path("photos/blue.png").rename("blue.png")
    draw(Path("photos/white.png"), "white", "red")
    with pytest.raises(ShardFinished):
        describe(shard="0/3")
    describe(shard="2/3")
    assert caplog.text.count("1 photos are missing") == 1
