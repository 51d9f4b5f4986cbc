"""The review page, in a real browser."""

import csv
import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

import pragcli
from pragcli.collection.table import CaptionTable
from pragcli.review.queue import ReviewQueue
from pragcli.review.server import make_app
from tests.colour_photos import draw, flags, hears_colours

TABLE = Path("alt.csv")
RED = "A photo of a red flag"
ODD = "=1+1 <img src=x onerror=alert(1)>"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    """A blue flag, and two red ones whose captions need the stripe, and so are surer."""
    monkeypatch.chdir(tmp_path)
    for name, *colours in (("b", "red", "white"), ("c #&", "red", "black"), ("z", "blue", "green")):
        draw(Path(f"photos/{name}.png"), *colours)
    pragcli.describe("photos", speaker=flags, listener=hears_colours, out=TABLE)


def cells():
    with TABLE.open(encoding="utf-8-sig") as file:
        return [(row["caption"], row.get("reviewed") or "") for row in csv.DictReader(file)]


@contextmanager
def serving():
    command = [sys.executable, "-m", "pragcli", "review", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.kill()


def test_a_review_by_keyboard(page):
    def press(key, then):
        page.keyboard.press(key)
        expect(page.locator("#progress")).to_have_text(then)

    original = cells()
    with serving() as url:
        page.goto(url)
        expect(page.locator("#target figcaption")).to_have_text("photos/z.png")
        assert page.locator("#look-alikes img").evaluate_all("s => s.map(i => i.naturalWidth)") == [
            64,
            64,
        ]
        press("1", "Photo 2 of 3. 1 reviewed.")
        assert cells()[2] == ("A photo of a blue flag with a green stripe", "yes")
        page.reload()
        expect(page.locator("#progress")).to_have_text("Photo 1 of 3. 1 reviewed.")
        press("u", "Photo 3 of 3. 0 reviewed.")
        assert cells() == original
        press("ArrowLeft", "Photo 2 of 3. 0 reviewed.")
        press("Enter", "Photo 3 of 3. 1 reviewed.")
        for keys in (["e", "u", "1", "Escape"], ["e", "Control+a"]):
            for key in keys:
                page.keyboard.press(key)
        page.keyboard.type(ODD)
        press("Enter", "2 reviewed.")
        press("ArrowLeft", "Photo 3 of 3. 2 reviewed.")
        press("ArrowLeft", "Photo 2 of 3. 2 reviewed.")
        expect(page.locator("#look-alikes")).to_contain_text(ODD)

        TABLE.write_text(TABLE.read_text("utf-8").replace("a black stripe", "soot", 1), "utf-8")
        page.keyboard.press("1")
        expect(page.get_by_role("alert")).to_contain_text("changed in the file")
        expect(page.locator("#caption")).to_have_value(f"{RED} with soot")
        page.set_viewport_size({"width": 360, "height": 640})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("can't be reached")
    assert cells() == [original[0], (f"{RED} with soot", "yes"), (f"'{ODD}", "yes")]


def test_other_rows_changed_meanwhile_stay_and_describe_keeps_the_decision():
    web = TestClient(make_app(ReviewQueue(CaptionTable(TABLE), None)), "http://localhost")
    was = web.get("api/card", params={"image": "photos/z.png"}).json()["state"]
    header, *lines = TABLE.read_text("utf-8-sig").replace("a black stripe", "soot").splitlines()
    TABLE.write_text("\n".join([header, *reversed(lines)]))
    new = {"caption": "Mine\non two lines", "reviewed": True}
    assert web.post("api/decide", json={"image": "photos/z.png", "was": was, "new": new}).is_success
    pragcli.describe("photos", speaker=flags, listener=hears_colours, out=TABLE)
    assert cells()[:2] == [("Mine on two lines", "yes"), (f"{RED} with soot", "")]


def test_the_guards():
    app = make_app(ReviewQueue(CaptionTable(TABLE), None))
    web, before = TestClient(app, "http://localhost"), TABLE.read_bytes()
    assert TestClient(app, "http://elsewhere.example").get("api/order").status_code == 403
    was = web.get("api/card", params={"image": "photos/z.png"}).json()["state"]
    body = {"image": "photos/z.png", "was": was, "new": was | {"caption": "x"}}
    assert (
        web.post("api/decide", json=body, headers={"origin": "http://a.example"}).status_code == 403
    )
    assert web.post("api/decide", content=json.dumps(body)).status_code == 415
    draw(Path("private.png"), "red", "red")
    assert web.get("photo", params={"image": "private.png"}).status_code == 404
    assert TABLE.read_bytes() == before
