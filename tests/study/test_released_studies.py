"""Studies that e255d04 served open whole, and give the figures that it printed.

The archive adds them to the run in ceb56c7.zip. Their raters were scripts. Never make it anew.
"""

import csv
import json
import shutil
import tomllib
from pathlib import Path

import pytest

from pragcli.core.files import read_json
from tests.conftest import ROOT, Pragcap
from tests.report.without_plots import report_without_plots
from tests.run.test_released_runs import assert_holds
from tests.studies import attentive, client_of, rate

RELEASED = ROOT / "tests/released"


@pytest.fixture
def released(tmp_path, monkeypatch):
    for archive in ("ceb56c7.zip", "studies/e255d04.zip"):
        shutil.unpack_archive(RELEASED / archive, tmp_path)
    monkeypatch.chdir(tmp_path)
    photos = tmp_path / "birds/CUB_200_2011/images"
    Path("run/photos.json").write_text(json.dumps({"folder": str(photos)}), "utf-8")
    return Pragcap(Path("run"))


@pytest.mark.parametrize("name", ["turk", "choice", "truth", "issue", "said"])
def test_status_export_and_score_are_the_same(released, name):
    printed = read_json(Path("printed.json"))[name]
    assert released.json("study", "--status", "--name", name) == printed["status"]
    released("study", "--name", name, "--out", "answers.jsonl", "--pseudonyms")
    assert Path("answers.jsonl").read_text("utf-8") == printed["export"]
    if "score" in printed:
        scores = released.json("score", f"run/studies/{name}/answers.jsonl")
        assert_holds(scores, printed["score"], (name,))


def test_the_report_has_the_same_rows_and_no_token(released):
    def by_people(table):
        with Path(table).open(encoding="utf-8-sig", newline="") as file:
            return [row for row in csv.DictReader(file) if "by people" in str(row)]

    made = report_without_plots(released, "--no-explain", "--limit", 1)
    now, then = by_people("run/tables/results.csv"), by_people("report.csv")
    assert then and len(now) == len(then)
    assert all(old.items() <= new.items() for old, new in zip(then, now, strict=True))
    token = Path("run/studies/choice/token").read_text("utf-8")
    assert token not in Path(made["report"]).read_text("utf-8")


def test_they_can_be_served_again_under_their_own_rules(released):
    web = client_of(released, "--name", "turk")
    assert rate(web, "newcomer", attentive, agrees=True)["done"] == 4
    web = client_of(released)
    assert web.get("/").status_code == 403
    web.get("/?token=" + Path("run/studies/choice/token").read_text("utf-8"))
    link = {"PROLIFIC_PID": "P0", "STUDY_ID": "S", "SESSION_ID": "V0"}
    assert rate(web, "", link=link)["completion"]["code"] == "C0DE"
    assert released.json("study", "--status") == read_json(Path("printed.json"))["choice"]["status"]


def test_their_options_are_shown_and_their_consent_is_served(released):
    shown = tomllib.loads(released("study", "--name", "turk", "--show-config").stdout)["study"]
    assert (shown["quota"], shown["checks"], shown["platform"]) == (4, 2, "")
    assert Path(shown["consent"]).read_text("utf-8") == "Scripted raters only."
    for _ in range(2):  # from the released files, and then from those that the first start wrote
        assert "Scripted raters only." in client_of(released, "--name", "turk").get("/").text
