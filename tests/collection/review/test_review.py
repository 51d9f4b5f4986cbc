"""The review page, in a real browser."""

import csv
import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import pytest
import uvicorn
from fastapi.testclient import TestClient
from playwright.sync_api import expect

import pragcli
from pragcli.collection.review.queue import ReviewQueue
from pragcli.collection.review.server import make_app
from pragcli.collection.table import CaptionTable
from pragcli.serving import sockets
from tests.colour_photos import draw, flags, hears_colours

TABLE = Path("alt.csv")
FIRST, SECOND, THIRD = "photos/z.png", "photos/b.png", "photos/c #&.png"
RED, BLUE = "A photo of a red flag", "A photo of a blue flag"
ODD = "=1+1 <img src=x onerror=alert(1)>"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    """A blue flag, and two red ones whose captions need the stripe, and so are surer."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pragcli.collection.table._SECONDS_TO_SETTLE", 0)
    for name, *colours in (("b", "red", "white"), ("c #&", "red", "black"), ("z", "blue", "green")):
        draw(Path(f"photos/{name}.png"), *colours)
    describe()


def describe():
    pragcli.describe("photos", speaker=flags, listener=hears_colours, out=TABLE)


def cells():
    with TABLE.open(encoding="utf-8-sig") as file:
        return {r["image"]: (r["caption"], r.get("reviewed") or "") for r in csv.DictReader(file)}


def queue():
    return ReviewQueue(CaptionTable(TABLE), None)


@contextmanager
def serving():
    server = uvicorn.Server(uvicorn.Config(make_app(queue()), log_config=None))
    with sockets.listen("127.0.0.1", 0) as listener:
        (thread := Thread(target=server.run, args=[[listener]])).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def opened(page):
    with serving() as url:
        page.goto(url)
        shows(page, FIRST)
        yield page


def shows(page, heading):
    expect(page.get_by_role("heading", level=2)).to_have_text(heading)
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def press(page, key, then):
    page.keyboard.press(key)
    shows(page, then)


def click(page, name, then):
    page.get_by_role("button", name=name).click()
    shows(page, then)


def test_a_review_by_keyboard_through_the_command(page):
    original = cells()
    command = [sys.executable, "-m", "pragcli", "review", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            page.goto(json.loads(server.stdout.readline())["url"])
            shows(page, FIRST)
            widths = page.locator("#look-alikes img").evaluate_all(
                "s => s.map(i => i.naturalWidth)"
            )
            assert widths == [64, 64]
            press(page, "1", SECOND)
            press(page, "ArrowRight", THIRD)
            for key in ("e", "u", "1", "Escape", "e", "Control+a"):
                page.keyboard.press(key)
            page.keyboard.type(ODD)
            press(page, "Enter", "1 photo still to review.")
            expect(page.locator("#progress")).to_have_text("2 of 3 reviewed")
            page.get_by_role("link", name="Review the 1 photo left").click()
            shows(page, SECOND)
            expect(page.locator("#look-alikes")).to_contain_text(ODD)
            press(page, "Enter", "All 3 photos are reviewed.")
            press(page, "u", SECOND)
        finally:
            server.kill()
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("can't be reached")
    decided = {FIRST: (f"{BLUE} with a green stripe", "yes"), THIRD: (f"'{ODD}", "yes")}
    assert cells() == original | decided


@pytest.mark.parametrize(
    ("request_held", "keys", "start"),
    [
        ("**/api/decide", ["e"], f"{RED} with a white stripe"),
        ("**/api/card?*", ["e", "Control+a"], ""),
        ("**/photo?*", [], ""),
    ],
)
def test_keys_typed_while_a_card_loads_go_into_its_caption(opened, request_held, keys, start):
    held = []
    opened.route(request_held, lambda route: held.append(route))
    with opened.expect_request(request_held):
        opened.keyboard.press("Enter")
    for key in keys:
        opened.keyboard.press(key)
    opened.keyboard.type("under 2 bl")
    opened.keyboard.press("Enter")  # which must not accept a photo unseen
    opened.unroute(request_held)  # which lets the held requests go on
    shows(opened, SECOND)
    assert held and cells()[SECOND][1] == ""
    opened.keyboard.type("ue suns")
    press(opened, "Enter", THIRD)
    assert (cells()[FIRST], cells()[SECOND]) == (
        (BLUE, "yes"),
        (f"{start}under 2 blue suns", "yes"),
    )


def test_words_typed_after_the_last_card_undo_nothing(opened):
    for heading in (SECOND, THIRD, "All 3 photos are reviewed."):
        press(opened, "Enter", heading)
    opened.keyboard.type("e a blue mug")
    opened.reload()
    shows(opened, "All 3 photos are reviewed.")


def test_typed_text_outlasts_skip_back_undo_and_a_reload(opened):
    press(opened, "Enter", SECOND)
    opened.get_by_role("textbox").click()
    opened.keyboard.press("Control+a")
    opened.keyboard.type("half a thought")
    for away, there, back in (
        ("Skip", THIRD, "Back"),
        ("Back", FIRST, "Skip"),
        ("Undo", FIRST, "Skip"),
    ):
        click(opened, away, there)
        click(opened, back, SECOND)
        expect(opened.get_by_role("textbox")).to_have_value("half a thought")
    opened.reload()
    shows(opened, SECOND)
    expect(opened.get_by_text("Not saved yet")).to_be_visible()
    click(opened, "Accept", THIRD)
    assert cells()[SECOND] == ("half a thought", "yes")


def test_undo_names_the_last_decision_after_a_reload_and_a_restart(opened):
    original = cells()
    opened.keyboard.type("mine")
    press(opened, "Enter", SECOND)
    press(opened, "Enter", THIRD)
    opened.reload()
    shows(opened, THIRD)
    click(opened, "Undo b.png", SECOND)
    assert cells() == original | {FIRST: ("mine", "yes")}
    with serving() as url:
        opened.goto(url)
        shows(opened, SECOND)
        click(opened, "Undo z.png", FIRST)
        expect(opened.get_by_role("button", name="Undo")).to_be_disabled()
        expect(opened.locator("#candidates")).to_contain_text("mine")
    assert cells() == original


def remove_row(name):
    lines = TABLE.read_text("utf-8").splitlines(keepends=True)
    TABLE.write_text("".join(line for line in lines if not line.startswith(name)), "utf-8")


def test_accept_passes_over_a_row_that_was_removed(opened):
    remove_row(SECOND)
    click(opened, "Accept", THIRD)
    expect(opened.locator("#progress")).to_have_text("1 of 2 reviewed")
    remove_row(THIRD)
    opened.keyboard.type("too late")
    press(opened, "Enter", "The photo is reviewed.")
    expect(opened.get_by_role("alert")).to_contain_text("You had typed: too late")


def test_a_row_changed_in_the_file_is_not_overwritten_and_typed_text_stays(opened):
    TABLE.write_text(TABLE.read_text("utf-8").replace(BLUE, "Soot", 1), "utf-8")
    opened.keyboard.type("mine")
    opened.keyboard.press("Enter")
    expect(opened.get_by_role("alert")).to_contain_text("changed in the file")
    expect(opened.locator("#draft")).to_contain_text("Soot")
    expect(opened.get_by_role("textbox")).to_have_value("mine")
    assert cells()[FIRST] == ("Soot", "")


def test_the_list_searches_filters_and_links(opened):
    def lists(*names):
        expect(opened.locator("#grid small")).to_have_text(list(names))

    opened.keyboard.type("Blue, très")
    press(opened, "Enter", SECOND)
    draw(Path(new := "photos/new.png"), "white", "black")
    draw(Path(FIRST), "blue", "green", side=60)
    describe()
    opened.keyboard.press("/")
    filters = {"Not reviewed 3": [SECOND, THIRD, new], "Has a warning 1": [FIRST]}
    for name, found in (
        filters | {"New since last time 2": [FIRST, new], "Edited 1": [FIRST]}
    ).items():
        opened.get_by_role("button", name=name).click()
        lists(*found)
    opened.get_by_role("searchbox").click()
    opened.keyboard.type("TRES blue")
    lists(FIRST)
    opened.get_by_role("button", name="All 1").click()
    opened.get_by_role("searchbox").click(click_count=3)
    opened.keyboard.type("red stripe")
    opened.reload()
    lists(SECOND, THIRD)
    opened.get_by_role("link", name=THIRD).click()
    shows(opened, THIRD)
    opened.reload()
    shows(opened, THIRD)
    expect(opened.locator("#place")).to_have_text("Photo 2 of 2")
    opened.go_back()
    lists(SECOND, THIRD)


def test_a_phone_has_the_caption_and_the_buttons_in_view_and_enlarges_a_photo(browser):
    phone = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
    with serving() as url, browser.new_context(**phone) as context:
        (page := context.new_page()).goto(url)
        shows(page, FIRST)
        for part in page.locator("#target, #caption, #actions button").all():
            expect(part).to_be_in_viewport(ratio=1)
        page.get_by_role("button", name=f"Enlarge {FIRST}").tap()
        assert page.get_by_role("dialog").get_by_role("img").bounding_box()["width"] == 360
        page.get_by_role("button", name="Close").tap()
        page.get_by_role("textbox").tap()
        page.keyboard.press("Control+End")
        page.keyboard.type(", unfurled")
        page.get_by_role("button", name="Accept").tap()
        shows(page, SECOND)
    assert cells()[FIRST] == (f"{BLUE}, unfurled", "yes")


def test_duplicates_take_the_decision_and_its_undoing(page):
    shutil.copy(FIRST, copy := "photos/zz.png")
    describe()
    original = cells()
    with serving() as url:
        page.goto(url)
        shows(page, FIRST)
        page.keyboard.type("both")
        press(page, "Enter", SECOND)
        assert cells() == original | dict.fromkeys([FIRST, copy], ("both", "yes"))
        press(page, "u", FIRST)
    assert cells() == original


def test_look_alikes_follow_the_photos_that_come_and_go():
    def look_alikes():
        return [other["image"] for other in running.card(FIRST)["look_alikes"]]

    running = queue()
    Path(SECOND).unlink()
    assert look_alikes() == [THIRD]
    draw(Path("photos/white.png"), "white", "green")
    describe()
    assert sorted(look_alikes()) == [THIRD, "photos/white.png"] and cells()[FIRST][0] == BLUE


def test_a_caption_stays_new_until_a_review_decides_something():
    def new(review):
        return [photo["image"] for photo in review.listing()["photos"] if photo["new"]]

    assert new(queue()) == []
    draw(Path("photos/white.png"), "white", "green")
    describe()
    review = queue()
    assert new(queue()) == new(review) == ["photos/white.png"]
    web = TestClient(make_app(review), "http://localhost")
    was = web.get("api/card", params={"image": FIRST}).json()["state"]
    web.post("api/decide", json={"image": FIRST, "was": was, "caption": "On\ntwo lines"})
    assert (new(review), new(queue())) == (["photos/white.png"], [])
    assert cells()[FIRST] == ("On two lines", "yes")


def test_the_guards():
    app = make_app(queue())
    web, before = TestClient(app, "http://localhost"), TABLE.read_bytes()
    assert TestClient(app, "http://elsewhere.example").get("api/photos").status_code == 403
    was = web.get("api/card", params={"image": FIRST}).json()["state"]
    body = {"image": FIRST, "was": was, "caption": "x"}
    assert (
        web.post("api/decide", json=body, headers={"origin": "http://a.example"}).status_code == 403
    )
    assert web.post("api/decide", content=json.dumps(body)).status_code == 415
    assert web.post("api/decide", json=body | {"caption": " "}).status_code == 422
    assert web.post("api/undo", json={"decision": "unknown"}).status_code == 409
    draw(Path("private.png"), "red", "red")
    assert web.get("photo", params={"image": "private.png"}).status_code == 404
    assert TABLE.read_bytes() == before
