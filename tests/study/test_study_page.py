"""A study as a rater meets it, in a real browser."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager
from threading import Event

import pytest
from playwright.sync_api import Error, expect

from pragcli.core.files import read_jsonl
from pragcli.items.workspace import Workspace
from pragcli.serving import sockets
from pragcli.study import responses
from tests.studies import PHONE, answers, app_of, hosted, reach, served, settle

MARKUP = "<img src=x onerror=\"document.title='ran'\"> & <b>bold</b>"
NGINX = """
daemon off; master_process off; pid {folder}/pid; events {{}}
http {{
  access_log off;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate {folder}/cert.pem; ssl_certificate_key {folder}/key.pem;
    location /lab/birds/ {{ proxy_pass {behind}; }}
  }}
}}
"""


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def each_browser(request, playwright):
    if request.param == "chromium":
        return request.getfixturevalue("browser")
    if (firefox := shutil.which("firefox") or shutil.which("firefox-esr")) is None:
        pytest.skip("there is no Firefox on the PATH")
    browser = playwright.firefox.launch(channel="moz-firefox", executable_path=firefox)
    request.addfinalizer(browser.close)
    try:
        browser.new_context().close()
    except Error as error:
        pytest.skip(f"this Playwright can't drive this Firefox: {error.message.splitlines()[0]}")
    return browser


@pytest.fixture
def phone(each_browser):
    with each_browser.new_context(viewport=PHONE) as context:
        yield (page := context.new_page())
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_forced_choice_by_keyboard(scored, phone):
    app_of(scored)
    plan = json.loads((path := scored.run / "studies/choice/plan.json").read_text())
    plan["questions"] = [question | {"caption": MARKUP} for question in plan["questions"]]
    path.write_text(json.dumps(plan))
    path.with_name("asked.jsonl").touch()
    with served(scored, "--quota", 3) as url:
        phone.goto(url)
        phone.keyboard.type("Zoë\n")
        for done, key in enumerate(("1", "ArrowRight")):
            reach(phone, done)
            expect(phone.locator("#caption")).to_have_text(MARKUP)
            phone.keyboard.press(key)
        reach(phone, 2)
        phone.reload()
        phone.locator("#candidates button").first.click()
        expect(phone.locator("#thanks")).to_be_visible()
    assert [row["shown"].index(row["picked"]) for row in answers(scored)] == [0, 1, 0]
    assert phone.title() != "ran"


def test_truth_by_keyboard(scored, phone):
    with served(scored, "--task", "truth") as url:
        phone.goto(f"{url}?rater=a")
        reach(phone, 0)
        phone.keyboard.press("n")
        expect(phone.locator("#trouble")).to_contain_text("mark the words")
        for key in ("ArrowRight", "ArrowRight", "Space", "y"):
            phone.keyboard.press(key)
        expect(phone.locator("#trouble")).to_contain_text("Unmark them")
        for done, key in enumerate("nyc", 1):
            phone.keyboard.press(key)
            reach(phone, done)
    first, *_ = rows = answers(scored, "truth")
    assert [row["verdict"] for row in rows] == ["false", "true", "unsure"]
    assert first["marked_words"] == [first["caption"].split()[1]]


def test_an_issue_is_answered_by_keyboard_with_no_photo(scored, phone):
    scored("build-issues", "--size", 6, "--side", 2)
    scored("decode", "--trials", "issues", "--method", "literal", "--beam", 1, "--limit", 6)
    with served(scored, "--task", "issue") as url:
        phone.goto(f"{url}?rater=a")
        reach(phone, 0)
        expect(phone.locator("img")).to_have_count(0)
        expect(phone.locator("#text")).to_be_hidden()
        chosen = phone.locator("#options button").first.inner_text()
        phone.keyboard.press("Tab"), phone.keyboard.press("Enter")
        reach(phone, 1)
        phone.keyboard.press("d")
        reach(phone, 2)
    told, untold = answers(scored, "issue")
    own = Workspace(scored.run).trial_set("issues", "test").answers[told["trial"]]
    assert (told["answer"], told["right"], untold["addressed"]) == (chosen, chosen in own, False)
    scores = scored.json("score", scored.run / "studies/issue/answers.jsonl")
    assert scores["metrics"]["addressed"]["value"] == 50


def test_justifications_rebuild_the_trials(scored, phone, tmp_path):
    with served(scored, "--task", "justify") as url:
        phone.goto(f"{url}?rater=a")
        expect(phone.locator("#others img")).to_have_count(6)
        settle(phone)
        phone.keyboard.press("Enter")
        expect(phone.locator("#trouble")).to_contain_text("Write a sentence")
        phone.keyboard.type('=a red, "rosy" crown\n')
        reach(phone, 1)
        phone.click("#too-hard")
        reach(phone, 2)
    items = Workspace(scored.run).items
    first, second = answers(scored, "justify")
    shown = read_jsonl(scored.run / "studies/justify/asked.jsonl")[0]["photos"]
    assert {items[id_].label for id_ in shown[1:]} == {first["distractor"]} and second["too_hard"]
    for suffix in ("csv", "jsonl"):
        scored("study", "--task", "justify", "--out", out := tmp_path / f"said.{suffix}")
        scored("build-justify", "--references", out, "--name", suffix)
        [trial] = Workspace(scored.run).trial_set(suffix, None).trials
        assert (trial.id, trial.references) == (first["trial"], ('=a red, "rosy" crown',))


def test_a_second_press_answers_nothing_and_a_question_starts_at_its_top(scored, page):
    heard = []
    page.on("response", lambda r: heard.append(r.url + (r.text() if "api/" in r.url else "")))
    page.set_viewport_size(PHONE)
    with served(scored) as url:
        page.goto(f"{url}?rater=a")
        reach(page, 0)
        page.keyboard.type("11", delay=200)
        reach(page, 1)
        assert len(answers(scored)) == 1
        page.mouse.wheel(0, 2000)
        expect(page.locator("#caption")).not_to_be_in_viewport()
        page.locator("#candidates button").last.click()
        reach(page, 2)
        expect(page.locator("#caption")).to_be_in_viewport()
    for secret in ("literal", "Warbler", "Tern", "Sparrow", ".jpg"):
        assert secret not in "".join(heard) + page.content()


def test_each_tab_keeps_its_name(scored, page):
    other = page.context.new_page()
    with served(scored) as url:
        for tab, old, name in ((page, "a", "b"), (other, "b", "c")):
            tab.goto(f"{url}?rater=a" if tab is page else url)
            tab.get_by_text(f"Not {old}?").click()
            tab.keyboard.type("  \n")
            expect(tab.locator("#trouble")).to_contain_text("Please give a name")
            settle(tab)
            tab.keyboard.type(f"{name}\n")
            expect(tab.locator("#leave")).to_have_text(f"Not {name}?")
            settle(tab)
        for tab in (page, other):
            tab.reload()
            reach(tab, 0)
            tab.keyboard.press("1")
            reach(tab, 1)
    assert [row["rater"] for row in answers(scored)] == ["b", "c"]


def test_typed_text_is_kept_and_a_late_correction_is_answered(scored, page):
    with served(scored, "--task", "justify") as url:
        page.goto(f"{url}?rater=a")
        page.click("#text")
        page.keyboard.type("half a")
        page.reload()
        expect(page.locator("#text")).to_have_value("half a")
        settle(page)
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text("x" * 1130)  # a paste
        page.keyboard.press("Enter")
        expect(page.locator("#trouble")).to_contain_text("1130 characters")
        expect(page.locator("#text")).to_have_value("x" * 1130)
        page.click("#text", click_count=3)
        page.keyboard.type("a red crown")
        page.get_by_role("button", name="Send").dblclick(delay=60)
        reach(page, 1)
        expect(page.locator("#trouble")).to_be_hidden()
        page.route("**/api/next", lambda route: route.abort(), times=1)
        page.keyboard.type("a blue wnig\n")
        expect(page.locator("#trouble")).to_contain_text("isn't answering")
    with served(scored, "--task", "justify", at=url):
        for _ in "nig":
            page.keyboard.press("Backspace")
        page.keyboard.type("ing\n")
        expect(page.locator("#note")).to_contain_text("first answer")
    assert [row["justification"] for row in answers(scored, "justify")] == [
        "a red crown",
        "a blue wnig",
    ]


def test_a_stalled_server_is_said_to_be_so(scored, page, monkeypatch):
    resumed, answer = Event(), responses.ResponseStore.answer
    monkeypatch.setattr(
        responses.ResponseStore, "answer", lambda *given: resumed.wait(30) and answer(*given)
    )
    with served(scored) as url:
        page.goto(f"{url}?rater=a")
        first, second = (
            page.locator("#candidates button").first,
            page.locator("#candidates button").last,
        )
        first.click(), second.click(force=True)
        expect(page.locator("#saving")).to_be_visible()
        expect(first).to_have_class("chosen"), expect(second).not_to_be_focused()
        expect(page.locator("#trouble")).to_contain_text("isn't answering", timeout=15_000)
        resumed.set()
        second.click()
        expect(page.locator("#note")).to_contain_text("first answer")
    assert [row["shown"].index(row["picked"]) for row in answers(scored)] == [0]


def test_consent_practice_and_the_way_back_to_a_platform(scored, page, tmp_path):
    (consent := tmp_path / "consent.txt").write_text(f"Café rules.\n{MARKUP}", "utf-16")
    with served(scored, "--name", "elsewhere") as end:
        options = ("--consent", consent, "--practice", 1, "--quota", 1, "--completion-url", end)
        with served(scored, *options) as url:
            page.goto(url := f"{url}?PROLIFIC_PID=P1&STUDY_ID=S&SESSION_ID=V")
            expect(page.locator("#intro")).to_contain_text(f"Café rules. {MARKUP}")
            page.click("#decline")
            expect(page.locator("#declined")).to_be_visible()
            assert not list(scored.run.glob("studies/choice/*.jsonl"))
            page.reload()
            page.click("#agree")
            expect(page.locator("#progress")).to_contain_text("Practice")
            settle(page)
            page.keyboard.press("1")
            expect(page.locator("#note")).to_contain_text("That was practice")
            settle(page)
            page.keyboard.press("Enter")
            reach(page, 0)
            page.keyboard.press("1")
            page.wait_for_url(end)
    assert [row["rater"] for row in answers(scored)] == ["p1"]


@contextmanager
def https_proxy(folder, port, behind):
    certificate = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem"
    )
    subprocess.run(["openssl", *certificate.split()], cwd=folder, check=True, capture_output=True)
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port, behind=behind))
    with subprocess.Popen(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            while not (folder / "pid").exists() and process.poll() is None:
                time.sleep(0.02)
            yield
        finally:
            process.terminate()


@pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not installed")
def test_behind_an_https_proxy_under_a_path(scored, browser, tmp_path):
    with sockets.listen("127.0.0.1", 0) as free, sockets.listen("127.0.0.1", 0) as other:
        port, behind = free.getsockname()[1], f"http://127.0.0.1:{other.getsockname()[1]}/"
    public = f"https://127.0.0.1:{port}/lab/birds"
    app, result = app_of(
        scored, "--public-url", public, "--completion-code", "C0DE", "--quota", 2, "--json"
    )
    with https_proxy(tmp_path, port, behind), browser.new_context(ignore_https_errors=True) as web:
        page = web.new_page()
        with hosted(app, behind):
            page.goto(f"{public}/")
            expect(page.locator("body")).to_have_text(
                "Open the whole link that you were given, with its token."
            )
            page.goto(json.loads(result.stdout)["url"] + "&rater=a")
            reach(page, 0)
            web.clear_cookies()  # as a browser that refuses them
            page.keyboard.press("1")
            reach(page, 1)
        page.keyboard.press("1")  # nginx now gives its own page, with status 502
        expect(page.locator("#trouble")).to_contain_text("isn't answering")
        with hosted(app, behind):
            page.keyboard.press("1")
            expect(page.locator("#code")).to_contain_text("C0DE")
    assert len(answers(scored)) == 2
