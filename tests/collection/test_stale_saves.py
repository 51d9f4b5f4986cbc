"""A spreadsheet saves an older copy of the table, and no decision or newer caption is lost."""

from pathlib import Path

import pytest

import pragcli
from pragcli.collection.review.decisions import RowState
from pragcli.collection.review.queue import ReviewQueue
from pragcli.collection.table import CaptionTable
from pragcli.tables.editing import EditableTable
from tests.collection.test_collection import (
    BLUE,
    GREEN,
    RED,
    TABLE,
    captions,
    describe,
    edit,
    folder,  # noqa: F401
    rows,
    save,
)
from tests.colour_photos import draw


@pytest.fixture
def opened(folder):  # noqa: F811
    """The table as a spreadsheet opened it."""
    describe()
    return TABLE.read_bytes()


def review(table=TABLE):
    return ReviewQueue(CaptionTable(table), None)


def decide(queue, colour, caption=None):
    state = RowState(**queue.card(name := f"photos/{colour}.png")["state"])
    return queue.decide(name, state, caption or state.caption)


def export(**options):
    return pragcli.export_captions(TABLE, ["txt", "xmp", "metadata"], **options)


def states():
    return {name: (row["caption"], row.get("reviewed", "")) for name, row in rows().items()}


@pytest.mark.parametrize("command", ["running", review, describe, export])
def test_decisions_come_back_where_the_row_was_not_changed_by_hand(opened, command, caplog):
    queue = review()
    for colour, caption in (("red", "typed"), ("blue", None), ("green", "on the page")):
        decide(queue, colour, caption)
    for _ in range(2):  # the spreadsheet stays open, and saves again
        TABLE.write_bytes(opened)
        edit("green", caption="by hand")
        edit("red", note="mine")
        queue.listing() if command == "running" else command()
        assert states() == {
            "red": ("typed", "yes"),
            "blue": (BLUE, "yes"),
            "green": ("by hand", ""),
        }
        assert rows()["red"]["note"] == "mine"
    assert caplog.text.count("of 2 rows were put back") == 2


def test_a_copy_from_between_two_decisions_of_one_row(opened):
    decide(queue := review(), "red", "first")
    between = TABLE.read_bytes()
    decide(queue, "red", "second")
    queue.undo(decide(queue, "blue", "undone")["undo"]["decision"])
    for copy in (between, opened):
        TABLE.write_bytes(copy)
        export()
        assert states() == {"red": ("second", "yes"), "blue": (BLUE, ""), "green": (GREEN, "")}


def test_a_mark_taken_off_by_hand_stays_off(opened):
    queue = review()
    for colour in ("red", "blue", "green"):
        undo = decide(queue, colour)["undo"]
    edit("red", reviewed="")
    queue.undo(undo["decision"])
    edit("blue", reviewed="no")
    assert len(export()["unreviewed"]) == 3


def test_a_change_of_case_is_an_edit(opened):
    decide(review(), "red", "typed")
    TABLE.write_bytes(opened.replace(RED.encode(), RED.upper().encode()))
    export()
    assert captions()["red"] == RED.upper()


@pytest.mark.parametrize("options", [{"redo": "unedited"}, {"force": True}])
def test_an_older_caption_of_pragcaps_does_not_become_the_users(opened, options):
    describe(prefix="New:", **options)
    TABLE.write_bytes(opened)
    edit("green", caption="mine")
    export()
    assert captions() == {"red": f"New: {RED}", "blue": f"New: {BLUE}", "green": "mine"}
    describe(prefix="Last:", redo="unedited")
    assert captions()["red"] == f"Last: {RED}"


def test_an_older_caption_typed_in_again_is_the_users(opened):
    describe(prefix="New:", redo="unedited")
    edit("red", caption=RED)
    describe(prefix="Last:", redo="unedited")
    assert captions()["red"] == RED


def test_a_decision_follows_a_swap_of_names_and_a_new_row(opened):
    decide(review(), "red", "of the red one")
    for old, new in (("red", "x"), ("green", "red"), ("x", "green")):
        Path(f"photos/{old}.png").rename(f"photos/{new}.png")
    draw(Path("photos/black.png"), "black", "white")
    describe()
    decide(review(), "black", "of the new one")
    expected = {"green": "of the red one", "red": GREEN, "blue": BLUE, "black": "of the new one"}
    for copy in (TABLE.read_bytes(), opened):
        TABLE.write_bytes(copy)
        export()
        assert captions() == expected


def test_rows_deleted_by_hand_stay_away(opened):
    draw(Path("photos/black.png"), "black", "white")
    describe()
    for colour in ("black", "red", "blue"):
        decide(review(), colour)
    save([rows()["red"]])
    export()
    assert list(rows()) == ["red"]


def test_a_new_table_takes_no_old_decision(opened):
    decide(review(), "red", "typed")
    describe(force=True)
    export()
    assert states()["red"] == (RED, "")


def test_a_locked_table_is_read_with_its_decisions_and_mended_later(opened, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    decide(queue := review(), "red", "typed")
    TABLE.write_bytes(opened)
    with monkeypatch.context() as locked:
        locked.setattr(EditableTable, "write", refuse)
        export()
        assert queue.card("photos/red.png")["state"]["caption"] == "typed"
        with pytest.raises(PermissionError):
            decide(queue, "green", "never saved")
    assert Path("photos/red.txt").read_text() == "typed\n"
    decide(queue, "blue")
    assert states() == {"red": ("typed", "yes"), "blue": (BLUE, "yes"), "green": (GREEN, "")}


def test_a_jsonl_table_gets_its_decisions_back():
    describe(out=(table := Path("alt.jsonl")))
    before = table.read_bytes()
    decide(review(table), "red", "typed")
    decided = table.read_bytes()
    table.write_bytes(before)
    review(table)
    assert table.read_bytes() == decided
