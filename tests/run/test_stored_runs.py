"""Run directories as released versions wrote them. Never make one anew: add another beside it."""

import json
import shutil

import pytest

from pragcli.core.files import read_json, read_jsonl
from pragcli.run.directory import FORMAT
from tests.conftest import ROOT, TINY_ENCODER, Pragcap

STORED = sorted((ROOT / "tests").glob("stored_runs/format-*.zip"))


@pytest.fixture(params=STORED, ids=lambda path: path.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "run")
    return Pragcap(tmp_path / "run")


def test_todays_format_is_among_them():
    assert f"format-{FORMAT}" in [path.stem for path in STORED]


def test_it_opens_whole_and_is_reused(stored):
    status = stored.json("status")
    kinds = {artifact["name"].split("/")[0] for artifact in status["artifacts"]}
    assert kinds == {"features", "data", "trials", "models", "sweeps", "captions"}
    assert not any(artifact["fault"] for artifact in status["artifacts"])
    assert status["results"] == read_json(stored.run / "results.json")
    assert "Reusing" in stored("prep-cub", stored.run / "drawn-birds", *TINY_ENCODER).stderr
    assert "reusing 1 finished" in stored("decode", "--speaker", "attend").stderr
    assert stored.json("score", stored.run / "studies/choice/answers.jsonl")["n"] == 3
    stored("report")


def test_its_checkpoints_say_what_they_said(stored):
    for row, scores in read_json(stored.run / "results.json").items():
        folder = stored.run / scores["captions"]
        options, said = (
            read_json(folder / "manifest.json")["options"],
            read_jsonl(folder / "captions.jsonl"),
        )
        now = stored.json("score", folder / "captions.jsonl")["metrics"]
        del scores["metrics"]["cider_d"]  # of a handful of trials, it now has the run's weights
        for name, figure in scores["metrics"].items():
            assert now[name]["value"] == pytest.approx(figure["value"], abs=1e-3), row
        command = (
            "decode",
            "--method",
            options["method"],
            "--speaker",
            options["guides"]["speaker"],
        )
        again = stored.lines(*command, "--force")
        assert [line["caption"] for line in again] == [line["caption"] for line in said], row
        assert [line["score"] for line in again] == pytest.approx(
            [s["score"] for s in said], abs=2e-3
        )


def test_a_study_of_a_newer_format_is_refused(stored):
    plan = stored.run / "studies/choice/plan.json"
    plan.write_text(json.dumps(read_json(plan) | {"format": FORMAT + 1}))
    assert "Upgrade pragcap" in stored.error("study", "--port", 0)
