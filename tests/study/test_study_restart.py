"""A study survives a restart, and the loss of its photos for a while."""

import json
import shutil
from unittest import mock

import pytest
from fastapi.testclient import TestClient

from pragcli.items.workspace import Workspace
from pragcli.run.journal import read_journal
from pragcli.serving import sockets
from tests.conftest import Pragcap
from tests.studies import answers, app_of, client_of, rate


@pytest.fixture
def own_photos(scored, tmp_path):
    folder = shutil.copytree(Workspace(scored.run).photos, tmp_path / "photos")
    (scored.run / "photos.json").write_text(json.dumps({"folder": str(folder)}))
    return folder


def next_of(web, rater="a"):
    return web.post("api/next", json={"rater": rater})


def test_a_restart_before_the_first_answer_forgets_nothing(scored, tmp_path):
    (consent := tmp_path / "consent.txt").write_text("I take part freely.")
    options = ("--consent", consent, "--checks", 2, "--platform", "prolific", "--limit", 3)
    _, first = app_of(scored, scored.run / "is.jsonl", *options, "--completion-code", "C0DE")
    app, again = app_of(scored)
    assert again.stdout.splitlines()[:-1] == first.stdout.splitlines()[:-1]
    web = TestClient(app, "http://localhost")
    assert "I take part freely." in web.get("/").text and "from Prolific" in next_of(web).text
    end = rate(web, "", link={"PROLIFIC_PID": "P"}, agrees=True)
    assert (end["done"], end["completion"]["code"]) == (3, "C0DE")
    assert len(read_journal(scored.run / "studies/choice/checks.jsonl")) == 2


def test_what_a_study_remembers_is_shown_and_reads_back(scored, tmp_path):
    (consent := tmp_path / "consent.txt").write_text("I take part freely.")
    options = ("--task", "truth", "--consent", consent, "--quota", 2, "--token", "mySecret")
    app_of(scored, "--name", "pilot", *options)
    consent.unlink()
    moved = Pragcap(scored.run.rename(tmp_path / "moved"))
    shown = moved("study", "--name", "pilot", "--checks", 2, "--show-config").stdout
    lines = {'task = "truth"  # the study pilot', "quota = 2  # the study pilot"}
    assert {*lines, "checks = 2  # given"} <= set(shown.splitlines()) and "mySecret" not in shown

    (config := tmp_path / "pilot.toml").write_text(shown)
    web = client_of(moved, "--config", config, "--name", "main")
    assert "I take part freely." in web.get("/").text
    assert rate(web, "a", agrees=True)["done"] == 2
    status = moved.json("study", "--config", config, "--name", "main", "--status")
    assert (status["task"], status["raters"]["a"]["failed_checks"]) == ("truth", 2)
    consent.write_text("Other terms.")
    changed = ("--name", "main", "--consent", consent)
    assert "--consent can't change" in moved.error("study", *changed)


def test_until_it_begins_a_study_of_the_whole_run_takes_in_new_captions(scored):
    app_of(scored)
    scored("decode", "--method", "rs-random", "--samples", 2, "--max-length", 4)
    assert "rs-random on justify" in app_of(scored)[1].stdout


@pytest.mark.parametrize("token", [(), ("--token", "myOwnSecret")], ids=["random", "typed"])
def test_a_name_is_enough_to_serve_the_same_link(scored, tmp_path, token):
    with sockets.listen("127.0.0.1", 0) as free:
        port = free.getsockname()[1]
    options = ("--task", "justify", "--quota", 1, "--public-url", "https://lab.test/birds", *token)
    with mock.patch.object(sockets, "serve") as serve:
        first = scored.json("study", "--name", "pilot", "--port", port, *options)
        secret = first["url"].partition("?token=")[2]
        for rater in "ab":  # before it has begun, and after
            assert scored.json("study", "--name", "pilot") == first
            web = TestClient(serve.call_args.args[0], "http://localhost")
            assert web.get("/").status_code == 403
            assert web.get(f"/?token={secret}").status_code == 200
            web.headers["origin"] = "https://lab.test"
            assert rate(web, rater, lambda _: {"text": "a red crown"})["done"] == 1
    scored("study", "--name", "pilot", "--out", out := tmp_path / "said.csv")
    assert secret not in out.read_text("utf-8")
    assert secret not in scored("study", "--name", "pilot", "--status", "--json").stdout
    files = (scored.run / "studies/pilot").iterdir()
    assert [file.name for file in files if secret in file.read_text("utf-8")] == ["token"]


def test_a_lost_folder_pauses_the_study_and_takes_nothing_from_it(scored, own_photos):
    web = client_of(scored, "--limit", 4, "--completion-code", "C0DE")
    asked = next_of(web).json()
    away = own_photos.rename(own_photos.with_name("away"))
    assert web.get(asked["photos"][0]).status_code == 404
    for rater in "ab":
        assert "can't be shown just now" in next_of(web, rater).json()["detail"]
    away.rename(own_photos)
    assert next_of(web).json() == asked and web.get(asked["photos"][0]).status_code == 200
    assert [rate(web, rater)["done"] for rater in "ab"] == [4, 4]


@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_text("no")])
def test_a_photo_that_is_back_is_asked_about_again(scored, own_photos, harm):
    web = client_of(scored, "--task", "truth", "--limit", 4)
    asked = next_of(web).json()
    [shown] = read_journal(scored.run / "studies/truth/asked.jsonl")[0]["photos"]
    content = (file := own_photos / Workspace(scored.run).items[shown].image).read_bytes()
    harm(file)
    assert web.get(asked["photos"][0]).status_code == 404
    assert rate(web, "a")["done"] == 3
    file.write_bytes(content)
    assert rate(web, "a")["done"] == 4 and answers(scored, "truth")[-1]["image"] == shown
