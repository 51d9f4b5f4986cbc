"""The report as a reader meets it: in a browser, on a phone and on paper."""

import re
import shutil
import subprocess

import pytest
from PIL import Image
from playwright.sync_api import expect

from pragcli.core.files import read_json
from pragcli.run.directory import Run
from pragcli.run.results import save_result, trial_scores
from tests.report.without_plots import report_without_plots


@pytest.fixture(scope="module")
def run(scored_run, tmp_path_factory):
    """Beside the rows literal and is: one of five trials, one of val, and an unscored method."""
    pragcap = scored_run.copy(tmp_path_factory.mktemp("report") / "birds")
    for row, options in {"few": ("--limit", 5), "λ on val": ("--split", "val")}.items():
        pragcap("decode", *options, "--lambda", 0.6, "--out", out := pragcap.run / f"{row}.jsonl")
        pragcap("score", out, "--save-as", row)
    pragcap("decode", "--method", "rsa", "--beam", 1)
    # The drawn birds have no labels of objects, so a row gets a made-up figure to plot.
    few = read_json(pragcap.run / "results.json")["few"]
    trials = trial_scores(Run(pragcap.run), few)
    few["metrics"]["chair_s"] = {"value": 5, "sem": 1}
    save_result(Run(pragcap.run), "few", few, trials)
    pragcap("report")
    return pragcap


@pytest.fixture
def report(run, page):
    page.goto((run.run / "report.html").as_uri())
    return page


def find(page, text):
    page.click("#search")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(text)


def test_it_opens_with_the_answer_and_says_what_its_terms_mean(run, report):
    test = run.json("compare")["rows"]["is"]["accuracy"]
    answer = report.locator(".answer").first
    expect(answer).to_be_in_viewport()
    expect(answer).to_contain_text(
        "“is” beats “literal”" if test["p_holm"] < 0.05 else "No row beats"
    )
    expect(answer).to_contain_text("interval {low:+.1f} to {high:+.1f}".format(**test))
    expect(answer).to_contain_text("Guessing would get 50.0")
    terms = report.locator("#terms dt").all_text_contents()
    assert {"justify", "literal", "is", "accuracy", "CIDEr-D"} <= set(terms)
    assert all(report.locator("#terms dd").all_text_contents())
    header = report.locator("#results thead th").all_text_contents()
    assert header[1:6] == ["set", "split", "n", "accuracy", "CHAIRs ↓"]
    expect(report.get_by_alt_text("accuracy against truth")).to_have_count(1)
    for name in ("results.csv", "results.md"):
        [line] = [
            x for x in (run.run / "tables" / name).read_text("utf-8").split("\n") if " on val" in x
        ]
        assert re.search(r"justify\W+val\W.*lambda 0\.6", line)


def test_controls_and_cards_agree_after_back_and_in_a_link(report):
    report.select_option("#section", "justify, test")
    report.select_option("#filter", "losses")
    count, link = report.locator(".card").count(), report.locator("#link").evaluate("a => a.href")
    for come_back in (report.go_back, lambda: report.goto(link)):
        report.goto("about:blank")
        come_back()
        expect(report.locator("#filter")).to_have_value("losses")
        assert report.locator(".card").count() == count < 48


def test_a_trial_is_found_by_its_id_or_a_word(report):
    id_ = report.locator(".card").nth(7).get_attribute("data-trial")
    report.locator(".card small a").nth(7).click()
    expect(report.locator(".card")).to_have_count(1)
    expect(report.locator("#search")).to_have_value(id_)
    find(report, "TERN")
    cards = report.locator(".card").all_text_contents()
    assert 1 < len(cards) < 48 and all("tern" in card.lower() for card in cards)


def test_a_phrase_is_found_as_a_phrase(report):
    cards = report.locator(".card").evaluate_all(
        "cards => cards.map(c => [...c.querySelectorAll('.caption')].map(e => e.textContent))"
    )
    first, second = cards[0][0].split()[2:4]
    holding = sum(any(f"{first} {second}" in caption for caption in card) for card in cards)
    find(report, f'"{first.upper()}  {second}"')
    expect(report.locator(".card")).to_have_count(holding)
    find(report, "bird this")
    expect(report.locator(".card")).to_have_count(0)


def test_it_opens_on_the_tables_split_and_back_retraces_every_step(report):
    expect(report.locator("#section")).to_have_value("justify, test")
    cards = report.locator(".card")
    report.click("nav >> text=Gallery")
    report.select_option("#filter", "right")
    right = cards.count()
    report.locator(".card small a").nth(3).click()
    expect(cards).to_have_count(1)
    find(report, "no such words")
    expect(cards).to_have_count(0)
    for count in (1, right, 48):
        report.go_back()
        expect(cards).to_have_count(count)
    report.go_back()
    assert "#" not in report.url
    report.locator(".card small a").first.click()
    expect(cards).to_have_count(1)
    report.go_back()
    expect(cards).to_have_count(48)


def test_a_link_keeps_its_lambda_after_another_sweep(run, report, tmp_path):
    report.click("#to-sweep")
    links = []
    for key in ("Home", "ArrowRight"):
        report.locator("#slider").press(key)
        links.append(report.locator("#link").get_attribute("href"))
    again = run.copy(tmp_path / "again")
    again("sweep-lambda", "--lambda", "0.6,1", "--beam", 3, "--at-least", "accuracy=101")
    report_without_plots(again, "--no-explain", "--limit", 2)
    report.goto((again.run / "report.html").as_uri() + links[1])
    expect(report.locator("#weight")).to_have_text("λ 0.6")
    expect(report.locator("#lacking")).to_be_hidden()
    expect(report.locator("#choice")).to_contain_text("No setting met the sweep's limits")
    report.goto((again.run / "report.html").as_uri() + links[0])
    expect(report.locator("#lacking")).to_contain_text("λ 0.3")


@pytest.mark.parametrize("width", [1100, 390])
def test_the_slider_stays_in_reach_and_keeps_the_trial(report, width):
    report.set_viewport_size({"width": width, "height": 700})
    report.click("#to-sweep")
    card = report.locator(".card").nth(19)
    card.evaluate("card => card.scrollIntoView()")
    top = card.bounding_box()["y"]
    expect(report.locator("#slider")).to_be_in_viewport()
    for stop in ("Home", "End"):
        report.locator("#slider").press(stop)
        assert card.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_a_small_row_leaves_the_gallery_whole_and_a_filter_holds(report):
    report.select_option("#section", "justify, test")
    expect(report.locator(".card")).to_have_count(48)
    expect(report.get_by_text("this row has only 5")).to_have_count(43)
    report.select_option("#filter", "wins")
    report.select_option("#system", "rsa")
    expect(report.locator("#filter")).to_have_value("wins")
    expect(report.locator("#count")).to_contain_text("No listener's picks are known for “rsa”")
    report.click("#to-sweep")
    expect(report.locator("#slider")).to_be_visible()


def test_only_telling_words_are_explained_and_a_card_can_be_skipped(report):
    remarks = report.locator(".word").evaluate_all(
        "words => words.map(w => "
        "(w.onfocus(), w.closest('.card').querySelector('.why').textContent))"
    )
    assert remarks and all(
        re.search(r"is (?!1\.[01] )[\w ,.]+ times as likely", r) for r in remarks
    )
    report.locator(".skip").first.focus()
    report.keyboard.press("Enter")
    expect(report.locator(".skip").nth(1)).to_be_focused()


@pytest.mark.parametrize("width", [390, 800, 1280])
def test_no_screen_clips_a_table(report, width):
    report.set_viewport_size({"width": width, "height": 700})
    report.reload()
    report.locator(".answer summary").first.click()
    report.evaluate("new Promise(requestAnimationFrame)")
    ends = report.locator("td, img").evaluate_all(
        "all => all.map(e => e.getBoundingClientRect().right)"
    )
    assert max(ends) <= width
    assert report.evaluate("document.documentElement.scrollWidth") <= width
    expect(report.locator('#results [data-label="accuracy"]').first).to_be_visible()


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="Poppler is not installed")
@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_paper_has_the_whole_table_whole_cards_and_the_shading(report, tmp_path, paper):
    figures = report.locator("#results td[data-label='nats/token']").all_text_contents()
    report.pdf(path=(pdf := tmp_path / "report.pdf"), format=paper, print_background=False)
    pages = subprocess.check_output(["pdftotext", pdf, "-"], text=True).split("\f")
    assert all(figure in "".join(pages) for figure in figures)
    with_cards = [n for n, text in enumerate(pages, 1) if "target:" in text]
    assert with_cards and all(x.count("target:") == x.count("References (") for x in pages)
    number = str(with_cards[1])
    subprocess.run(["pdftoppm", "-f", number, "-singlefile", pdf, tmp_path / "page"], check=True)
    with Image.open(tmp_path / "page.ppm") as printed:
        captions = printed.crop((printed.width // 2, 0, printed.width * 4 // 5, printed.height))
    assert sum(n for n, (r, g, b) in captions.getcolors(10**6) if g > r + 15 and g > b) > 500
