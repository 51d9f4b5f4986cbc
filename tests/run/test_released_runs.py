"""What a release wrote is reused, and computing it again gives the same captions and scores.

Each archive holds run directories and `commands.json`: the commands that the release ran, with what
each printed. All share the photos and models in the first. Never make one anew: add another.
"""

import re
import shlex
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest
import torch

from pragcli.captioning.choice import summarize
from pragcli.core import devices
from pragcli.core.files import read_json, write_json
from pragcli.evaluation import judging
from pragcli.items.kinds import PHOTOS
from pragcli.models.catalog import models_for
from pragcli.run.directory import Run
from pragcli.run.results import saved_comparisons
from tests.conftest import ROOT, Pragcap

RELEASED = ROOT / "tests/released"
ARCHIVES = ("ceb56c7", "e255d04")
KINDS = {"features", "data", "trials", "models", "captions", "sweeps"}
# A new comparison takes its intervals and p-values from one method. A saved one keeps its own.
RETESTED = {"low", "high", "p", "p_holm"}
# The archives' models were trained at these sizes in place of the preset's, to keep them small.
TINY_SIZES = {"embedding": 12, "hidden": 12, "attention": 4, "bottleneck": 4, "dropout": 0}


@pytest.fixture(params=ARCHIVES)
def recorded(request, tmp_path, monkeypatch):
    with ZipFile(RELEASED / f"{ARCHIVES[0]}.zip") as first:
        first.extractall(tmp_path, [n for n in first.namelist() if n.startswith(("birds", "tiny"))])
    shutil.unpack_archive(RELEASED / f"{request.param}.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    for spec in models_for(PHOTOS).values():
        for preset, sizes in spec.sizes.items():
            monkeypatch.setitem(
                spec.sizes, preset, {k: TINY_SIZES.get(k, v) for k, v in sizes.items()}
            )
    # A run records where its photos were, and they have moved.
    photos = tmp_path / "birds/CUB_200_2011/images"
    for file in tmp_path.glob("*/photos.json"):
        write_json(file, {"folder": str(photos)})
    printed = {one["command"]: one["printed"] for one in read_json(Path("commands.json"))}
    if request.param == "ceb56c7":
        # It took trials for independent, and CIDEr-D's weights from these few trials alone. What it
        # stored must stay as it is, but new scores are those that e255d04 gives for its captions.
        printed |= read_json(RELEASED / "ceb56c7_scored_by_e255d04.json")
    return [(upgraded(shlex.split(command)), lines) for command, lines in printed.items()]


def upgraded(command):
    """The changelog's upgrade steps for an unread option, and for a sweep made with --limit."""
    if "blind-is" in command:
        return [word for word in command if word not in ("--speaker", "attend")]
    if re.fullmatch("decode .* attend --method (is|rs) --limit 6", " ".join(command)):
        return [*command, "--sweep", "justify"]
    return command


def assert_holds(now, then, where):
    """A later release may print more keys, and another processor may round otherwise."""
    if isinstance(then, dict):
        for key in then.keys() - RETESTED:
            assert_holds(now[key], then[key], (where, key))
    elif where[-1] == "plots":  # they also show the sweeps that came later
        assert set(then) <= set(now), where
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for new, old in zip(now, then, strict=True):
            assert_holds(new, old, where)
    elif where[-1] == "signature":
        assert set(then.split("|")) - {"pragcap:0.1.0"} <= set(now.split("|")), where
    else:
        assert now == (pytest.approx(then, abs=2e-3) if isinstance(then, float) else then), where


def contents():
    """Every file of every artifact."""
    folders = (manifest.parent for manifest in Path().rglob("manifest.json"))
    files = (file for folder in folders for file in folder.iterdir())
    return {file: file.name == "manifest.json" or file.stat().st_mtime_ns for file in files}


def test_every_artifact_opens_whole(recorded):
    before = {file: file.read_bytes() for file in Path().rglob("manifest.json")}
    assert {file.parts[1] for file in before} == KINDS
    for file in before:
        run, stored = Run(file.parts[0]), read_json(file)
        artifact = run.find("/".join(file.parts[1:-1]))
        assert run.fault(artifact) is None
        assert (artifact.manifest.stamp, artifact.manifest.needs) == (
            stored["stamp"],
            stored["needs"],
        )
        assert f"pragcap {stored['command']} --run {run.path} --force" == run.remaking(artifact)
        if file.parts[1] == "sweeps":
            assert summarize(artifact)["points"] == read_json(file.with_name("points.json"))
        else:
            assert artifact.facts == stored["facts"]
    assert all(file.read_bytes() == content for file, content in before.items())


def test_every_command_reuses_what_the_release_made(recorded):
    before = contents()
    for command, printed in recorded:
        if command[0] != "describe":
            assert_holds(Pragcap(Path("run")).lines(*command), printed, command)
    assert contents() == before


def test_mined_trials_are_reused_where_auto_is_bfloat16(recorded, monkeypatch):
    monkeypatch.delenv("PRAGCAP_DTYPE")
    monkeypatch.setattr(devices, "native_dtypes", lambda device: {torch.bfloat16})
    before = contents()
    for command, printed in recorded:
        if command[0] in ("mine-pairs", "build-issues"):
            assert_holds(Pragcap(Path("run")).lines(*command), printed, command)
    assert contents() == before


def test_captions_computed_again_are_the_same(recorded):
    for command, printed in recorded:
        # In 16 bits, another processor may choose other words.
        if command[0] in ("decode", "describe") and not {"bfloat16", "--mixed-precision"} & {
            *command
        }:
            assert_holds(Pragcap(Path("run")).lines(*command, "--force"), printed, command)


@pytest.mark.parametrize("recorded", ["e255d04"], indirect=True)
def test_saved_rows_stay_current_and_compare_with_a_later_versions(recorded, monkeypatch):
    pragcap, rows = Pragcap(Path("run")), read_json(Path("run/results.json"))
    pragcap("build-justify", "--force")  # which gives the same trials
    assert pragcap.json("status")["results"] == rows
    [comparison] = saved_comparisons(Run("run"), rows)
    assert comparison == read_json(Path("run/comparisons.json"))["literal"]
    monkeypatch.setattr(judging, "version", lambda package: "9.0")
    assert "pragcap:9.0" in pragcap.json("score", "is.jsonl", "--save-as", "is")["signature"]
    printed = {command[0]: (command, lines) for command, lines in reversed(recorded)}
    for command, lines in (printed["compare"], printed["sweep-lambda"]):
        before = contents()
        assert_holds(pragcap.lines(*command), lines, command)
        assert contents() == before
    pragcap("report", "--no-explain")
