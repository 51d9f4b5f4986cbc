"""What a rater's fingers and mouse do to a study's page, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from pragcli.run.journal import read_journal
from tests.studies import PHONE, answers, app_of, reach, served, settle


@pytest.fixture
def touch(browser):
    with browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True) as context:
        yield context.new_page()


@pytest.fixture
def consent(tmp_path):
    (path := tmp_path / "consent.txt").write_text("I take part freely.")
    return "--consent", path


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_the_text_box_takes_a_tap_or_a_click_and_a_letter_is_never_a_shortcut(scored, touch):
    scored("build-issues", "--size", 6, "--side", 2)
    scored("decode", "--trials", "issues", "--method", "literal", "--beam", 1, "--limit", 6)
    app_of(scored, "--task", "issue", "--trials", "issues")
    plan = json.loads((path := scored.run / "studies/issue/plan.json").read_text())
    plan["questions"] = [question | {"options": []} for question in plan["questions"]]
    path.write_text(json.dumps(plan))
    with served(scored, "--task", "issue") as url:
        touch.goto(f"{url}?rater=a")
        for done, press in enumerate((touch.tap, touch.click, None)):
            reach(touch, done)
            touch.click(".question h1")
            expect(touch.locator("#text")).not_to_be_focused()
            if press:
                press("#text")
                expect(touch.locator("#text")).to_be_focused()
            touch.keyboard.type("dark red\n")
        reach(touch, 3)
    assert [row["answer"] for row in answers(scored, "issue")] == ["dark red"] * 3


def test_a_second_tap_neither_agrees_nor_answers(scored, touch, consent):
    # The second tap lands on the next screen's button the moment that it appears.
    tap_at_once = """(selector) => new MutationObserver((_, observer) => {
        const button = document.querySelector(selector);
        if (button?.offsetParent) { observer.disconnect(); button.click(); }
    }).observe(document.body, {subtree: true, attributes: true})"""
    with served(scored, *consent) as url:
        touch.goto(url)
        touch.tap("#rater")
        touch.keyboard.type("a")
        touch.evaluate(tap_at_once, "#agree")
        touch.get_by_role("button", name="Start").tap()
        expect(touch.locator("#intro")).to_be_visible()
        settle(touch)
        assert not list(scored.run.glob("studies/choice/*.jsonl"))
        touch.evaluate(tap_at_once, "#candidates button")
        place = middle(touch.locator("#agree"))
        for _ in range(2):
            touch.touchscreen.tap(*place)
            touch.wait_for_timeout(200)
        reach(touch, 0)
    assert answers(scored) == []


def test_one_who_declines_or_finishes_leaves_no_name(scored, page, consent):
    with served(scored, *consent, "--quota", 1) as url:
        page.goto(url)
        page.keyboard.type("Ann\n")
        page.click("#decline")
        expect(page.locator("#declined")).to_be_visible()
        page.reload()
        expect(page.locator("#rater")).to_be_focused()
        page.keyboard.type("Bob\n")
        page.click("#agree")
        page.locator("#candidates button").first.click()
        expect(page.locator("#thanks")).to_be_visible()
        (tab := page.context.new_page()).goto(url)
        expect(tab.locator("#rater")).to_be_focused()
    raters = read_journal(scored.run / "studies/choice/raters.jsonl")
    assert [row["rater"] for row in raters] == ["bob"]


def test_feedback_is_shown_beside_the_pictures_that_it_is_about(scored, touch):
    with served(scored, "--practice", 1) as url:
        touch.goto(f"{url}?rater=a")
        picture = (pictures := touch.locator("#candidates img")).first.get_attribute("src")
        pictures.first.tap()
        expect(touch.locator("#note")).to_contain_text("That was practice")
        expect(touch.locator("#continue")).to_be_in_viewport()
        settle(touch)
        touch.keyboard.press("2")
        assert pictures.first.get_attribute("src") == picture
        touch.tap("#continue")
        reach(touch, 0)
        expect(touch.locator("#note")).to_be_hidden()
        assert pictures.first.get_attribute("src") != picture
    assert answers(scored) == []


def test_on_a_phone_an_error_is_in_view_and_covers_no_button(scored, touch):
    with served(scored, "--task", "truth") as url:
        touch.goto(f"{url}?rater=a")
        (no := touch.get_by_role("button", name="No", exact=True)).tap()
        expect(touch.locator("#trouble")).to_be_in_viewport(ratio=0.99)
        expect(no).to_be_in_viewport(ratio=0.99)
        buttons = touch.locator(".question .answers").bounding_box()
        assert touch.locator("#trouble").bounding_box()["y"] >= buttons["y"] + buttons["height"]
        touch.locator(".word").first.tap()
        no.tap()
        reach(touch, 1)
    assert [row["marked_places"] for row in answers(scored, "truth")] == [[0]]
