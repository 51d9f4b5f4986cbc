import base64
import csv
import io
import json
import math
import re

import pytest
import torch
from playwright.sync_api import expect

from pragcli.core import limits
from pragcli.core.files import read_jsonl, write_jsonl
from pragcli.decoding.decoder import DecodingModels
from pragcli.decoding.explain import END_MARK, explain
from pragcli.items.workspace import Workspace
from pragcli.models.loading import Models
from pragcli.models.speakers.attend import Attention
from pragcli.report import tables
from tests.conftest import TINY_ENCODER
from tests.decoding.table_speakers import END, GAMES, WORDS, TableSpeaker
from tests.report.without_plots import report_without_plots

MARKUP = "</script><img src=x onerror=\"document.title='ran'\">"


def gallery_of(pragcap, *options):
    html = (pragcap.run / report_without_plots(pragcap, *options)["report"]).read_text("utf-8")
    return json.loads(re.search(r'application/json">(.*?)</script>', html)[1])


def test_each_words_evidence_and_rivals_equal_a_direct_computation():
    speaker, sentences = (
        TableSpeaker(3),
        [[3, 4, END], [5, END], [4, 4, 3, 5], [3, END], [5, 3, END]],
    )
    [explained] = explain(DecodingModels(speaker), GAMES, [sentences])
    for game, tokens, words in zip(GAMES, sentences, explained, strict=True):
        assert "".join(w.text for w in words).removesuffix(f" {END_MARK}") == speaker.text(tokens)
        for place, word in enumerate(words):
            before, chosen = tokens[:place], tokens[place]
            likely = speaker.next_probabilities(game.target, before)
            gain = {
                token: speaker.evidence(game, [*before, token]) - speaker.evidence(game, before)
                for token in (*WORDS, *[END] * bool(place))
            }
            rivals = [t for t in gain if likely[t] > likely[chosen] and gain[t] < gain[chosen]]
            rivals.sort(key=lambda token: -likely[token])
            assert word.evidence == pytest.approx(gain[chosen], abs=0.006)
            assert word.suppressed == [END_MARK if t == END else str(t) for t in rivals]
    assert any(word.suppressed for words in explained for word in words)


def test_the_looks_are_those_that_the_speaker_used(scored, monkeypatch):
    [section, _] = gallery_of(scored, "--limit", 1)
    [card], space, used = section["trials"], Workspace(scored.run), []
    [trial] = [t for t in space.trial_set(None, "test").trials if t.id == card["id"]]
    speaker, weights = Models(space, "cpu").speaker(None).model, Attention.weights
    monkeypatch.setattr(Attention, "weights", lambda *a: used.append(weights(*a)) or used[-1])
    with torch.no_grad():
        state = speaker.start([trial.target])
        for token in speaker.tokens(card["said"][0]["caption"])[:-1]:
            state = state.advance(torch.tensor([[0]]), torch.tensor([[token]]))
    expected = torch.cat([255 * look.flatten() / look.max() for look in used])
    assert list(base64.b64decode(card["said"][0]["looks"])) == pytest.approx(expected, abs=1)


def test_the_gallery_filters_slides_and_explains_offline(scored, page):
    scored("report")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((scored.run / "report.html").as_uri())
    results = json.loads((scored.run / "results.json").read_text())
    accuracy = results["is"]["metrics"]["accuracy"]
    expect(page.locator("#results")).to_contain_text("{value:.1f} ±{sem:.1f}".format(**accuracy))
    expect(page.locator("#results")).to_contain_text("proxies")
    assert page.locator("#sweeps img").count() == 2 and page.locator("#training img").count() == 3

    page.select_option("#section", "justify, test")
    total, counts = results["is"]["n"], {}
    expect(page.locator("#count")).to_contain_text(f"all {total} trials")
    for name in ("right", "wrong", "wins", "losses"):
        page.select_option("#filter", name)
        counts[name] = page.locator(".card").count()
    lead = accuracy["value"] - results["literal"]["metrics"]["accuracy"]["value"]
    assert counts["right"] == round(total * accuracy["value"] / 100) == total - counts["wrong"]
    assert counts["wins"] - counts["losses"] == round(total * lead / 100) > 0

    page.select_option("#filter", "wins")
    page.locator(".word").first.focus()
    expect(page.locator(".why").first).to_contain_text("times as likely")
    expect(page.locator(".target canvas")).to_have_count(1)

    page.select_option("#section", "justify, val")
    page.select_option("#filter", "all")
    said = {}
    for stop in ("Home", "End"):
        page.locator("#slider").press(stop)
        said[stop] = page.locator(".caption").all_text_contents()
    assert said["End"][::2] == said["End"][1::2] == said["Home"][::2] != said["Home"][1::2]
    expect(page.locator("#weight")).to_have_text("λ 1")
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert [url[:5] for url in requests if not url.startswith("data:")] == ["file:"]


def test_users_text_stays_text_in_the_page(pragcap, page, tiny, bird_photos, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    names = [f"<b>{number}&amp;.jpg" for number in range(3)]
    for name, photo in zip(names, bird_photos, strict=False):
        (folder / name).write_bytes(photo.read_bytes())
    write_jsonl(table := tmp_path / "said.jsonl", ({"image": n, "caption": MARKUP} for n in names))
    pragcap("prep-images", folder, "--captions", table, "--split", "test", *TINY_ENCODER)
    pragcap("mine-pairs", "--split", "test")
    speaker = ("--speaker", tiny / "blip", "--prompt", "a photo", "--max-length", 4)
    pragcap("decode", *speaker, "--out", out := tmp_path / "out.jsonl")
    pragcap("score", out, "--listener", tiny / "clip", "--save-as", MARKUP)
    page.goto((pragcap.run / pragcap.json("report", "--limit", 2)["report"]).as_uri())
    assert page.title() != "ran" and page.locator("b, img[src=x]").count() == 0
    expect(page.locator("#results tbody th")).to_have_text(MARKUP)
    expect(page.locator(".card li").first).to_have_text(MARKUP)
    expect(page.locator(".card figcaption").first).to_contain_text("&amp;.jpg")
    expect(page.locator("#count")).to_contain_text("a random sample of 2")
    expect(page.locator(".caption").first).to_contain_text("a photo ")


def test_users_text_stays_text_in_the_tables():
    scores = {"n": 3, "metrics": {"cider_d": {"value": 1.25, "sem": 0.5}}, "signature": "a:b|c:d"}
    files = tables.exports({"=1+1": scores, "[top_5%] & a|b": scores})
    rows = list(csv.DictReader(io.StringIO(files["results.csv"].lstrip("\ufeff"))))
    assert [(row["row"], row["cider_d"]) for row in rows] == [
        ("'=1+1", "1.25"),
        ("[top_5%] & a|b", "1.25"),
    ]
    assert r"{}[top\_5\%] \& a" in files["results.tex"] and r"$\pm$" in files["results.tex"]
    assert r"| \[top\_5%\] \& a\|b |" in files["results.md"]


def test_the_gallery_shrinks_to_keep_the_file_small(scored, monkeypatch):
    whole = report_without_plots(scored, "--no-explain")["bytes"]
    monkeypatch.setattr(limits, "REPORT_BYTES", most := math.floor(0.7 * whole))
    [section, _] = gallery_of(scored, "--no-explain")
    assert (scored.run / "report.html").stat().st_size <= most
    assert 0 < len(section["trials"]) < section["total"]


def test_the_report_leaves_out_what_is_outdated_and_keeps_a_users_file(scored, tmp_path):
    (mine := tmp_path / "mine.html").write_text("mine")
    assert "--force" in scored.error("report", "--out", mine) and mine.read_text() == "mine"
    scored("train", "--epochs", 1, "--limit", 5, "--force")
    assert "out of date: literal, is" in scored("report").stderr
    html = " ".join((scored.run / "report.html").read_text("utf-8").split())
    assert "out of date, and are left out: literal, is." in html
    assert "sweeps and captions are out of date" in html
    assert "Nothing is decoded yet" not in html and "No scores are saved" not in html


def test_the_terminal_explains_and_keeps_square_brackets(pragcap, tiny, bird_photos, tmp_path):
    (odd := tmp_path / "[bold]x[red].jpg").write_bytes(bird_photos[0].read_bytes())
    command = ("describe", odd, bird_photos[5], "--speaker", tiny / "blip", "--explain")
    [said] = pragcap.lines(*command, "--out", out := tmp_path / "said.jsonl")
    assert "".join(w["text"] for w in said["words"]).removesuffix(" (end)") == said["caption"]
    assert read_jsonl(out) == [said]
    shown = pragcap(*command).stdout
    assert "[bold]x[red].jpg" in shown and f"{said['words'][0]['evidence']:+.2f}" in shown


def test_square_brackets_print_as_they_are_in_a_table(scored):
    scored("score", scored.run / "is.jsonl", "--save-as", "[/red] [bold]:smile:")
    assert "[/red] [bold]:smile:" in scored("status").stdout
