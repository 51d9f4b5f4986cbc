"""What version 0.1 stored of photos whose colours are now corrected."""

import hashlib
from pathlib import Path

import pytest
from PIL import Image

from pragcli.collection.table import CaptionTable
from tests.collection.test_collection import TABLE, captions, describe, described, edit, folder  # noqa: F401
from tests.photos.test_photo_colours import SWAPPED, drawing


def released_fingerprint(path):
    with Image.open(path) as stored:
        white = Image.new("RGBA", stored.size, "white")
        photo = Image.alpha_composite(white, stored.convert("RGBA")).convert("RGB")
    return hashlib.sha256(repr(photo.size).encode() + photo.tobytes()).hexdigest()


@pytest.fixture
def released_table(described, caplog):  # noqa: F811
    """A table whose history knows its photos by their uncorrected pixels."""
    for colour in ("red", "green", "blue"):
        Image.open(f"photos/{colour}.png").save(f"photos/{colour}.png", icc_profile=SWAPPED)
    drawing("white").save("photos/bar.png")
    drawing("white", "white").save("photos/bars.png")
    describe()
    history = (table := CaptionTable(TABLE)).history()
    for entry in history.entries.values():
        entry.pixels = released_fingerprint(entry.path)
    (table.notes / "history.json").write_text(history.model_dump_json())
    described.clear()
    caplog.clear()


def test_a_released_table_knows_its_unchanged_photos(released_table, described, caplog):  # noqa: F811
    edit("bars", caption="Two white bars")
    Path("photos/red.png").rename("photos/moved.png")
    for _ in range(2):
        describe()
        assert described == [] and "has changed" not in caplog.text
    assert captions().keys() == {"bar", "bars", "moved", "green", "blue"}
    assert captions()["bars"] == "Two white bars"


def test_a_released_table_notices_a_changed_photo(released_table, described):  # noqa: F811
    drawing("white", "red").save("photos/bar.png")
    describe()
    assert described[0] == "bar.png"
