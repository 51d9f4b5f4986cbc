import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from pragcli.data.workspace import Workspace
from pragcli.serving import sockets
from pragcli.store.files import read_jsonl, write_jsonl
from pragcli.store.journal import append_to_journal, read_journal
from pragcli.study import responses as responses
from pragcli.study import server
from pragcli.study.questions import Plan, Question

MARKUP = "<img src=x onerror=\"document.title='ran'\"> & <b>bold</b>"


@contextmanager
def serving(pragcap, *options):
    """The real command, which is killed without warning at the end."""
    command = [sys.executable, "-m", "pragcli", "study", "--run", pragcap.run, "--json"]
    command += ["--port", 0, *options]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.kill()


def answers(pragcap, name="choice"):
    return read_journal(pragcap.run / "studies" / name / "answers.jsonl")


def client(folder, token=None, pairs=6, host="localhost"):
    questions = [
        Question(trials="hard", trial=f"{a}{n}", photos=(f"{a}{n}", f"{b}{n}"), method=m, caption=m)
        for n in range(pairs)
        for a, b in ("ab", "ba")
        for m in ("literal", "is")
    ]
    book = responses.ResponseStore(folder, Plan(task="choice", questions=tuple(questions)), None)
    return TestClient(server.make_app(book, str.encode, token), f"http://{host}:8000")


def rate(web, rater):
    while (asked := web.post("api/next", json={"rater": rater}).json())["ticket"]:
        for _ in range(2):
            web.post("api/answer", json={"ticket": asked["ticket"], "choice": 0}).raise_for_status()


def test_the_assignment_is_balanced_and_repeats_no_pair(tmp_path):
    web = client(tmp_path)
    for rater in range(8):
        rate(web, f"rater {rater}")
    rows = read_journal(tmp_path / "answers.jsonl")
    assert len(rows) == len({(row["rater"], frozenset(row["shown"])) for row in rows}) == 8 * 6
    assert set(Counter((row["trial"], row["method"]) for row in rows).values()) == {2}
    assert set(Counter((row["rater"], row["method"]) for row in rows).values()) <= {2, 3, 4}
    assert {row["correct"] for row in rows} == {True, False}  # the target is not always first
    assert all(row["correct"] == (row["picked"] == row["trial"]) for row in rows)


def test_twenty_raters_at_once_and_a_killed_server_lose_nothing(scored):
    def rate_at(url, rater):
        with httpx.Client(base_url=url, trust_env=False, timeout=60, verify=False) as web:
            rate(web, f"rater {rater}")

    for quota in (2, 4):
        with serving(scored, "--quota", quota) as url, ThreadPoolExecutor(20) as pool:
            list(pool.map(rate_at, [url] * 20, range(20)))
            assert "being served" in scored.error("study", "--port", 0)
        assert Counter(row["rater"] for row in answers(scored)) == {
            f"rater {rater}": quota for rater in range(20)
        }
        with (scored.run / "studies/choice/answers.jsonl").open("a") as file:
            file.write('{"ticket": "torn')
    assert "other questions" in scored.error("study", "--port", 0, "--limit", 3)
    assert scored.json("score", scored.run / "studies/choice/answers.jsonl")["n"] == 80


def test_an_answer_that_cannot_be_saved_is_not_acknowledged(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    web = client(tmp_path)
    answer = {"ticket": web.post("api/next", json={"rater": "a"}).json()["ticket"], "choice": 1}
    with monkeypatch.context() as patch:
        patch.setattr(responses, "append_to_journal", full)
        assert web.post("api/answer", json=answer).status_code == 507
    assert client(tmp_path).post("api/answer", json=answer).status_code == 200
    assert len(read_journal(tmp_path / "answers.jsonl")) == 1


def test_what_the_server_refuses(tmp_path):
    web = client(tmp_path)
    asked = web.post("api/next", json={"rater": "a"}).json()
    answer = {"ticket": asked["ticket"], "choice": 0}
    refused = [
        (403, {"json": answer, "headers": {"origin": "http://localhost:9"}}),
        (403, {"json": answer, "headers": {"sec-fetch-site": "cross-site"}}),
        (403, {"json": answer, "headers": {"host": "elsewhere.test:8000"}}),
        (415, {"content": json.dumps(answer), "headers": {"content-type": "text/plain"}}),
        (411, {"content": iter([b"{}"]), "headers": {"content-type": "application/json"}}),
        (413, {"json": answer | {"text": "x" * 20_000}}),
        (422, {"json": answer | {"text": "x" * 1001}}),
        (422, {"json": answer | {"choice": 2}}),
        (404, {"json": answer | {"ticket": "other"}}),
    ]
    assert [web.post("api/answer", **r).status_code for _, r in refused] == [s for s, _ in refused]
    assert read_journal(tmp_path / "answers.jsonl") == []
    assert {web.get(photo).text[0] for photo in asked["photos"]} == {"a", "b"}
    for path in (f"photos/{asked['ticket']}/2", f"photos/{asked['ticket']}/-1", "asked.jsonl"):
        assert web.get(path).status_code == 404


def test_a_token_opens_the_study_and_is_remembered(tmp_path):
    web = client(tmp_path, "secret", host="lab.test")
    assert web.get("/").status_code == web.get("/?token=wröng").status_code == 403
    assert web.post("api/next", json={"rater": "a"}).status_code == 403
    assert web.get("/?token=secret").status_code == 200
    assert web.post("api/next", json={"rater": "a"}).json()["total"] == 6


def test_off_loopback_there_is_always_a_lasting_token(scored, monkeypatch):
    listen, statuses = sockets.listen, []
    monkeypatch.setattr(sockets, "listen", lambda *_: listen("127.0.0.1", 0))
    monkeypatch.setattr(
        sockets, "serve", lambda app, _: statuses.append(TestClient(app).get("/").status_code)
    )
    links = [scored.json("study", "--host", "0.0.0.0")["url"] for _ in range(2)]
    [token] = {link.partition("?token=")[2] for link in links}
    assert len(token) == 32 and statuses == [403, 403]
    assert scored.json("study")["url"].startswith("http://127.0.0.1:")


def test_answers_become_table_2_with_wilsons_intervals(pragcap, tmp_path):
    rows = [
        {"ticket": f"{method}{n}", "rater": n % 3, "trials": "hard", "method": method}
        | {"correct": n < right}
        for method, right in (("literal", 15), ("is", 81))
        for n in range({"literal": 148, "is": 263}[method])
    ]
    write_jsonl(file := tmp_path / "answers.jsonl", [*rows, rows[0]])
    groups = pragcap.json("score", file)["groups"]
    bounds = [[g["metrics"]["accuracy"][end] for end in ("low", "high")] for g in groups.values()]
    # Two examples of Newcombe (1998), table II.
    assert bounds == [pytest.approx(b, abs=0.01) for b in ([25.53, 36.62], [6.24, 16.05])]
    assert "25.5 to 36.6" in pragcap("score", file).stdout


def test_forced_choice_by_keyboard_in_a_browser(scored, page):
    folder = scored.run / "studies/choice"
    with serving(scored):
        plan = json.loads((folder / "plan.json").read_text())
    plan["questions"] = [question | {"caption": MARKUP} for question in plan["questions"]]
    (folder / "plan.json").write_text(json.dumps(plan))
    (folder / "asked.jsonl").touch()
    heard = []
    page.on("response", lambda r: heard.append(r.url + (r.text() if "api/" in r.url else "")))
    with serving(scored, "--quota", 3) as url:
        page.goto(url)
        page.keyboard.type("Zoë\n")
        for done, key in enumerate(("1", "ArrowRight")):
            expect(page.locator("#progress")).to_have_text(f"{done} of 3 answered")
            expect(page.locator("#caption")).to_have_text(MARKUP)
            page.keyboard.press(key)
        expect(page.locator("#progress")).to_have_text("2 of 3 answered")
        page.reload()
        page.locator("#candidates button").first.click()
        expect(page.locator("#thanks")).to_be_visible()
    assert [row["shown"].index(row["picked"]) for row in answers(scored)] == [0, 1, 0]
    assert page.title() != "ran"
    for secret in ("literal", "method", "Warbler", "Tern", "Sparrow", ".jpg"):
        assert secret not in "".join(heard) + page.content()


def test_justifications_from_a_browser_rebuild_the_trials(scored, page, tmp_path):
    page.set_viewport_size({"width": 375, "height": 700})
    with serving(scored, "--task", "justify") as url:
        page.goto(f"{url}?rater=a")
        expect(page.locator("#others img")).to_have_count(6)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.keyboard.press("Enter")
        expect(page.locator("#trouble")).to_contain_text("Write a sentence")
        page.keyboard.type('=a red, "rosy" crown\n')
        expect(page.locator("#progress")).to_contain_text("1 of")
        page.click("#too-hard")
        expect(page.locator("#progress")).to_contain_text("2 of")
    items = Workspace(scored.run).items
    first, second = answers(scored, "justify")
    shown = read_jsonl(scored.run / "studies/justify/asked.jsonl")[0]["photos"]
    assert {items[id_].label for id_ in shown[1:]} == {first["distractor"]} and second["too_hard"]
    for suffix in ("csv", "jsonl"):
        scored("study", "--task", "justify", "--out", out := tmp_path / f"said.{suffix}")
        scored("build-justify", "--references", out, "--name", suffix)
        [trial] = Workspace(scored.run).trial_set(suffix, None).trials
        assert (trial.id, trial.references) == (first["trial"], ('=a red, "rosy" crown',))


def test_an_answer_survives_an_editor_that_drops_the_last_line_break(tmp_path):
    (path := tmp_path / "answers.jsonl").write_text('{"a": 1}\n{"a": 2}')
    append_to_journal(path, {"a": 3})
    assert read_journal(path) == [{"a": 1}, {"a": 2}, {"a": 3}]


def test_a_study_shows_the_users_files_and_is_tied_to_their_speaker(scored, tmp_path, monkeypatch):
    monkeypatch.setattr(
        sockets, "serve", lambda app, _: rate(TestClient(app, "http://localhost"), "a")
    )
    scored("decode", "--limit", 1, "--lambda", 0.9)
    arms = scored.json("study", "--port", 0, "--name", "all", "--quota", 1)["arms"]
    assert arms == {"literal on justify": 48, "is on justify": 48}
    edited = [line | {"caption": "edited"} for line in read_jsonl(scored.run / "is.jsonl")[:2]]
    write_jsonl(file := tmp_path / "edited.jsonl", edited)
    scored("study", file, "--port", 0)
    assert [row["caption"] for row in answers(scored)] == ["edited"] * 2
    scored("study", "--out", out := tmp_path / "answers.json")
    own = scored.json("score", scored.run / "studies/choice/answers.jsonl", "--save-as", "people")
    assert scored.json("score", out)["groups"] == own["groups"]
    scored("train", "--epochs", 1, "--limit", 2, "--force")
    assert "people" in scored.json("status")["outdated_results"]
    assert "Going on" in scored("study", file, "--port", 0).stderr
