"""What a release wrote is reused, and computing it again gives the same captions and scores.

Each archive holds run directories, their inputs, and `commands.json`: the commands that the
release ran, with what each printed. Never make one anew: add another beside it.
"""

import json
import shlex
import shutil
from pathlib import Path

import pytest
import torch

from pragcli.core import devices
from pragcli.items.kinds import PHOTOS
from pragcli.models.catalog import models_for
from tests.conftest import ROOT, Pragcap

ARCHIVES = sorted((ROOT / "tests").glob("released/*.zip"))
# The archives' models were trained at these sizes in place of the preset's, to keep them small.
TINY_SIZES = {"embedding": 12, "hidden": 12, "attention": 4, "bottleneck": 4, "dropout": 0}
# ceb56c7 took trials for independent, and CIDEr-D's weights from these few trials alone.
CORRECTED = {"sem", "cider_d"}


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem)
def recorded(request, tmp_path, monkeypatch):
    shutil.unpack_archive(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)
    for spec in models_for(PHOTOS).values():
        for preset, sizes in spec.sizes.items():
            monkeypatch.setitem(
                spec.sizes, preset, {k: TINY_SIZES.get(k, v) for k, v in sizes.items()}
            )
    # A run records where its photos were, and they have moved.
    photos = tmp_path / "birds/CUB_200_2011/images"
    Path("run/photos.json").write_text(json.dumps({"folder": str(photos)}), "utf-8")
    commands = json.loads(Path("commands.json").read_text("utf-8"))
    return [(upgraded(shlex.split(one["command"])), one["printed"]) for one in commands]


def upgraded(command):
    """The changelog's upgrade steps for an unread option, and for a sweep made with --limit."""
    if "blind-is" in command:
        return [word for word in command if word not in ("--speaker", "attend")]
    swept = " ".join(command).startswith("decode --trials justify --speaker attend --method")
    return command + ["--sweep", "justify"] * (swept and command[6] in ("is", "rs"))


def assert_holds(now, then, where):
    """A later release may print more keys, and another processor may round otherwise."""
    if isinstance(then, dict):
        for key in then.keys() - CORRECTED:
            assert_holds(now[key], then[key], (where, key))
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for new, old in zip(now, then, strict=True):
            assert_holds(new, old, where)
    elif where[-1] == "signature":
        assert set(then.split("|")) <= set(now.split("|")), where
    else:
        assert now == (pytest.approx(then, abs=0.011) if isinstance(then, float) else then), where


def contents():
    files = (f for run in ("run", "texts") for f in Path(run).rglob("*") if f.is_file())
    rewritten = ("manifest.json", "photos.json")
    return {
        file: file.stat().st_mtime_ns
        for file in files
        if file.name not in rewritten and file.parent.name not in ("locks", "plots")
    }


@pytest.mark.parametrize("native", [set(), {torch.bfloat16}], ids=["float32", "bfloat16"])
def test_every_command_reuses_what_the_release_made(recorded, native, monkeypatch):
    monkeypatch.delenv("PRAGCAP_DTYPE", raising=False)
    monkeypatch.setattr(devices, "native_dtypes", lambda device: native)
    before = contents()
    for command, printed in recorded:
        if command[0] != "describe":
            assert_holds(Pragcap(Path("run")).lines(*command), printed, command)
    assert contents() == before


def test_captions_computed_again_are_the_same(recorded, monkeypatch):
    monkeypatch.setenv("PRAGCAP_DTYPE", "float32")  # the only type that the release had
    for command, printed in recorded:
        if command[0] in ("decode", "describe"):
            assert_holds(Pragcap(Path("run")).lines(*command, "--force"), printed, command)
