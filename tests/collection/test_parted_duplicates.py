"""A table in which different photos were taken for duplicates is put right."""

from pathlib import Path

import pytest

from pragcli.collection import image_files
from tests.collection.test_collection import (  # noqa: F401
    BLUE,
    GREEN,
    RED,
    TABLE,
    captions,
    describe,
    described,
    edit,
    folder,
    rows,
)
from tests.colour_photos import draw


@pytest.fixture(autouse=True)
def shared_caption(folder):  # noqa: F811
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(image_files, "originals", lambda ids, _: dict.fromkeys(ids, min(ids)))
        describe()
    assert len(set(captions().values())) == 1


def test_each_photo_gets_its_own_caption_once(described):  # noqa: F811
    Path("photos/red.png").rename("photos/renamed.png")
    describe()
    assert captions() == {"blue": BLUE, "green": GREEN, "renamed": RED}
    assert not any(row["duplicates"] for row in rows().values())
    before = TABLE.read_bytes()
    described.clear()
    describe()
    assert described == [] and TABLE.read_bytes() == before


def test_a_persons_captions_stay_and_a_new_copy_borrows_nothing():
    shared = captions()["green"]
    edit("red", caption="mine")
    edit("green", reviewed="yes")
    draw(Path("photos/small.jpg"), "red", "white", side=48)
    describe()
    assert captions() == {"blue": BLUE, "green": shared, "red": "mine", "small.jpg": RED}
    assert "different photo" in rows()["green"]["warning"] and not rows()["red"]["warning"]
