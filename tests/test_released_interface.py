"""Programs written against a release keep working. Never edit a record: add another beside it."""

import json
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.interface import interface

RELEASES = sorted((ROOT / "tests").glob("released/*.json"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text("utf-8"))


def test_every_released_name_takes_its_arguments(released):
    now = interface()["python"]
    for name, old in released["python"].items():
        arguments = now[name]["arguments"]
        assert old["arguments"].items() <= arguments.items(), name
        assert set(old["members"]) <= set(now[name]["members"]), name
        for added in arguments.keys() - old["arguments"].keys():
            assert arguments[added]["default"] != "(required)", (name, added)


def test_every_released_flag_is_there(released):
    now = interface()["commands"]
    for command, flags in released["commands"].items():
        for flag, old in flags.items():
            assert now[command].get(flag) == old, (command, flag)
        assert not any(now[command][f]["required"] for f in now[command].keys() - flags.keys())


def test_every_released_route_is_there(released):
    assert released["routes"] and set(released["routes"]) <= set(interface()["routes"])


def test_help_imports_no_torch():
    program = (
        "import sys; from typer.testing import CliRunner; from pragcli.cli import app;"
        "assert CliRunner().invoke(app, ['decode', '--help']).exit_code == 0;"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
