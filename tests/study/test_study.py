import json
import mimetypes
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi.testclient import TestClient

from pragcli.core.files import read_jsonl, write_jsonl
from pragcli.items.workspace import Workspace
from pragcli.run.journal import append_to_journal, read_journal
from pragcli.serving import sockets
from pragcli.study import responses, tasks
from pragcli.study.task import Response, all_tasks
from tests.studies import (
    answers,
    app_of,
    attentive,
    careless,
    client,
    client_of,
    rate,
    served,
    serving,
    small_store,
)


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

    for start, quota in ((serving, 2), (served, 3)):  # a process that is killed, and then a thread
        with start(scored, "--quota", quota) as url, ThreadPoolExecutor(20) as pool:
            list(pool.map(rate_at, [url] * 20, range(20)))
            if start is serving:
                assert "being served" in scored.error("study", "--port", 0)
        assert Counter(row["rater"] for row in answers(scored)) == {
            f"rater {rater}": quota for rater in range(20)
        }
        with (scored.run / "studies/choice/answers.jsonl").open("a") as file:
            file.write('{"ticket": "torn')
    assert "has the task choice" in scored.error(
        "study", "--status", "--name", "choice", "--task", "truth"
    )
    assert "other questions" in scored.error("study", "--port", 0, "--limit", 3)
    assert scored.json("score", scored.run / "studies/choice/answers.jsonl")["n"] == 60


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
    assert scored.json("study", "--name", "new")["url"].startswith("http://127.0.0.1:")


def test_a_finished_rater_stays_finished_until_the_quota_is_raised(scored):
    for options, count in ((("--quota", 2), 2), ((), 2), (("--quota", 3), 3)):
        assert rate(client_of(scored, *options), "a")["done"] == len(answers(scored)) == count


def test_an_abandoned_question_goes_back_to_the_pool(tmp_path, monkeypatch):
    store, now = small_store(tmp_path, pairs=1), responses.time.time()
    left = store.ask("leaves")
    for rater in "abc":
        ticket = store.ask(rater)
        assert ticket.question != left.question
        store.answer(ticket, Response(choice=0))
    monkeypatch.setattr(responses.time, "time", lambda: now + 11 * 60)
    ticket = store.ask("d")
    assert ticket.question == left.question
    store.answer(ticket, Response(choice=0))
    assert small_store(tmp_path, pairs=1).ask("leaves") == left
    assert store.answer(left, Response(choice=0)) == {}
    assert len(read_journal(tmp_path / "answers.jsonl")) == 5


def test_checks_and_speed_exclude_raters_and_nothing_is_deleted(scored, tmp_path):
    rules = ("--quota", 4, "--checks", 2, "--allowed-failures", 1, "--practice", 1)
    web = client_of(scored, *rules)
    rate(web, "Ann", attentive), rate(web, "bob", careless)
    progress = scored.json("study", "--status")
    assert [
        (r["answers"], r["failed_checks"], r["excluded"]) for r in progress["raters"].values()
    ] == [
        (4, 0, ""),
        (4, 2, "failed checks"),
    ]
    assert sum(arm["answers"] for arm in progress["arms"].values()) == 4
    assert progress["needed"] == {"difference": 10, "answers": 392}  # Cohen's table: h = 0.2
    assert "failed checks" in scored("study", "--status").stdout
    kinds = Counter(row["kind"] for row in read_jsonl(scored.run / "studies/choice/checks.jsonl"))
    assert kinds == {"check": 4, "practice": 2} and len(answers(scored)) == 8
    scores = scored.json("score", file := scored.run / "studies/choice/answers.jsonl")
    assert (scores["n"], scores["with_excluded"]["n"]) == (4, 8)
    assert "With the 1 excluded" in scored("score", file).stdout
    assert "--checks can't change" in scored.error("study", "--port", 0, "--checks", 3)
    scored("study", "--out", out := tmp_path / "answers.csv", "--pseudonyms")
    assert not re.search(r"\b(ann|bob)\b", out.read_text("utf-8"))
    exported = scored.json("score", out)
    assert (exported["groups"], exported["with_excluded"]) == (
        scores["groups"],
        scores["with_excluded"],
    )

    rate(client_of(scored, "--name", "quick", "--quota", 2, "--min-seconds", 60), "a")
    assert (
        scored.json("study", "--status", "--name", "quick")["raters"]["a"]["excluded"] == "too fast"
    )


def test_a_platforms_ids_name_the_rater_and_the_code_comes_only_at_the_end(tmp_path):
    web = client(tmp_path, platform="prolific", completion_code="C0DE", quota=2)
    link = {"PROLIFIC_PID": "5F1a", "STUDY_ID": "s1", "SESSION_ID": "v1"}
    for lacking in ({}, {"PROLIFIC_PID": "{{%PROLIFIC_PID%}}"}):
        reply = web.post("api/next", json={"rater": "typed", "link": lacking})
        assert "from Prolific" in reply.json()["detail"]
    assert "C0DE" not in web.get("/").text + web.post("api/next", json={"link": link}).text
    assert rate(web, "typed", link=link)["completion"]["code"] == "C0DE"
    [row] = read_journal(tmp_path / "raters.jsonl")
    assert (row["rater"], row["ids"]) == ("5f1a", link)


def test_the_code_is_only_for_the_submission_in_which_the_work_was_done(tmp_path):
    first = {"PROLIFIC_PID": "P", "STUDY_ID": "s1", "SESSION_ID": "v1"}
    others = [first | {"SESSION_ID": "v2"}, first | {"STUDY_ID": "s2"}, {"PROLIFIC_PID": "p"}]
    for _ in range(2):  # the second time is after a restart
        web = client(tmp_path, platform="prolific", completion_code="C0DE", quota=2)
        assert rate(web, "", link=first)["completion"]["code"] == "C0DE"
        for link in others:
            said = web.post("api/next", json={"link": link}).text
            assert "return this submission" in said and "C0DE" not in said
    web = client(tmp_path, platform="prolific", completion_code="C0DE", quota=3)
    assert rate(web, "", link=others[0])["completion"]["code"] == "C0DE"
    assert len(read_journal(tmp_path / "answers.jsonl")) == 3


def test_on_prolific_it_takes_two_failed_checks_to_be_excluded(scored):
    web = client_of(scored, "--platform", "prolific", "--checks", 2, "--quota", 2)
    for name, failures in (("one", 1), ("two", 2)):
        manners = iter([careless] * failures)

        def respond(asked, manners=manners):
            is_check = "you are reading" in asked["caption"]
            return (next(manners, attentive) if is_check else attentive)(asked)

        rate(web, "", respond, link={"PROLIFIC_PID": name})
    for restart in ((), ("--platform", "")):
        app_of(scored, *restart)
        raters = scored.json("study", "--status")["raters"].values()
        assert [(r["failed_checks"], r["excluded"]) for r in raters] == [
            (1, ""),
            (2, "failed checks"),
        ]
    short = ("--name", "short", "--platform", "prolific", "--checks", 1, "--allowed-failures", 0)
    assert "only after two failed checks" in app_of(scored, *short)[1].stderr


def test_excluded_raters_write_no_references(scored, tmp_path):
    web = client_of(scored, "--task", "justify", "--quota", 2, "--checks", 1)
    rate(web, "reads", lambda asked: {"text": "banana" if asked["caption"] else "a red crown"})
    rate(web, "doesn't", lambda asked: {"text": "asdf"})
    files = [tmp_path / f"said.{suffix}" for suffix in ("csv", "jsonl")]
    for file in files:
        scored("study", "--task", "justify", "--out", file, "--pseudonyms")
    for number, file in enumerate([*files, scored.run / "studies/justify/answers.jsonl"]):
        built = scored("build-justify", "--references", file, "--name", f"human{number}")
        assert "2 answers of excluded raters" in built.stderr
        sets = scored.run.glob(f"trials/human{number}.*/trials.jsonl")
        said = [text for path in sets for t in read_jsonl(path) for text in t["references"]]
        assert said == ["a red crown"] * 2


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--status", "--out", "a.csv"), "--status would be ignored"),
        (("--status", "--quota", 3), "--quota would be ignored"),
        (("--status", "--port", 8000), "--port would be ignored"),
        (("--status", "is.jsonl"), "FILES would be ignored"),
        (("--out", "a.csv", "--difference", 5), "--difference would be ignored"),
        (("--force",), "--force is for an export"),
        (("--pseudonyms",), "--pseudonyms is for an export"),
        (("--task", "justify", "--difference", 5), "leave out --difference"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(pragcap, options, said):
    assert said in pragcap.error("study", *options)


def test_media_types_do_not_come_from_the_system(tmp_path, monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")  # as a registry may say
    assert mimetypes.guess_type("study.js")[0] == "text/plain"
    web = client(tmp_path)
    assert web.get("study.js").headers["content-type"].startswith("text/javascript")
    assert web.get("study.css").headers["content-type"].startswith("text/css")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--completion-url", "javascript:alert(1)"), "https://"),
        (("--public-url", "lab.test/study"), "https://"),
        (("--consent", "absent.txt"), "no file"),
        (("--checks", 1, "--allowed-failures", 1), "fewer than"),
        (("--practice", 100), "no question"),
        (("--task", "issue"), "no captions of trials that suit"),
        (("--platform", "prolific", "--checks", 1), "Pass --checks 2"),
        (("--platform", "mturk"), "prolific"),
    ],
)
def test_mistaken_options_are_named(scored, options, said):
    assert said in scored.error("study", "--port", 0, *options)
    assert "no study 'choice'" in scored.error("study", "--status")  # nothing is remembered


def test_a_missing_photo_is_named_and_raters_go_on(scored, monkeypatch, tmp_path):
    web = client_of(scored, "--quota", 3)
    web.post("api/next", json={"rater": "a"})
    gone = read_jsonl(scored.run / "studies/choice/asked.jsonl")[0]["photos"][0]
    workspace = Workspace(scored.run)
    for item in workspace.items.values():
        if item.id != gone:
            (tmp_path / "photos" / item.image).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "photos" / item.image).symlink_to(workspace.photos / item.image)
    (scored.run / "photos.json").write_text(json.dumps({"folder": str(tmp_path / "photos")}))
    app, result = app_of(scored)
    assert workspace.items[gone].image in result.stderr
    assert rate(TestClient(app, "http://localhost"), "a")["done"] == 3
    assert not any(gone in row["shown"] for row in answers(scored))


def test_a_new_task_is_a_record_and_a_template(scored, tmp_path, monkeypatch):
    (tmp_path / "fluent.py").write_text(
        "from dataclasses import replace\n"
        "from pragcli.study.tasks.truth import TASK as TRUTH\n"
        "row = lambda question, shown, response: {'is_fluent': response.choice == 0}\n"
        "TASK = replace(TRUTH, row=row, metrics={'fluent': 'is_fluent'}, judges={})\n"
    )
    (tmp_path / "fluent.html").write_text("<h1>Is it good English?</h1>")
    monkeypatch.setattr(tasks, "__path__", [*tasks.__path__, str(tmp_path)])
    all_tasks.cache_clear()
    try:
        web = client_of(scored, "--task", "fluent", "--quota", 4)
        assert "good English" in web.get("/").text and rate(web, "a")["done"] == 4
        scores = scored.json("score", scored.run / "studies/fluent/answers.jsonl")
    finally:
        all_tasks.cache_clear()
    assert scores["metrics"]["fluent"]["value"] == 100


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
