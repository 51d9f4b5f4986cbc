import hashlib
import shutil
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from pragcli.data.sources import DATA_SETS
from tests.conftest import TINY_ENCODER, real_data


@pytest.fixture
def mirror(birds, tmp_path, monkeypatch):
    """Drawn birds, served on loopback in place of CUB."""
    archive = shutil.make_archive(tmp_path / "a", "gztar", birds, "CUB_200_2011")
    content = Path(archive).rename(tmp_path / "CUB_200_2011.tgz").read_bytes()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{web.server_port}"
        photos, captions = DATA_SETS["cub"]
        photos = photos._replace(
            source=f"{url}/CUB_200_2011.tgz", md5=hashlib.md5(content).hexdigest()
        )
        monkeypatch.setitem(DATA_SETS, "cub", (photos, captions))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield url
        web.shutdown()


def test_a_newcomer_is_told_what_to_get_and_it_is_fetched(pragcap, birds, mirror, tmp_path):
    check = ("check-data", "cub", "--data", data := tmp_path / "data")
    assert "CUB_200_2011.tgz" in pragcap.error(*check) and not data.exists()
    assert "404" in pragcap.error(*check, "--download", "--mirror", f"{mirror}/absent")
    lacking = pragcap.error(*check, "--download")
    assert "cub/text_c10" in lacking and "CUB_200_2011.tgz" not in lacking
    shutil.copytree(birds / "text_c10", data / "cub/text_c10")
    pragcap(*check)
    assert pragcap.json("prep-cub", data / "cub", *TINY_ENCODER)["captions"]


def test_a_damaged_download_leaves_nothing(pragcap, mirror, tmp_path):
    (tmp_path / "CUB_200_2011.tgz").write_bytes(b"<html>Please log in</html>")
    assert "MD5" in pragcap.error("check-data", "cub", "--data", tmp_path / "data", "--download")
    assert not list((tmp_path / "data/cub").iterdir())


def test_the_real_data_is_complete(pragcap):
    for name in DATA_SETS:
        assert name in pragcap("check-data", name, "--data", real_data("cub").parent).stdout


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_every_experiment_checks_its_data_first():
    root = Path(__file__).parents[1]
    rules = (root / "Makefile").read_text("utf-8").splitlines()
    targets = [r.partition(":")[0] for r in rules if r.startswith("reproduce-") and "%" not in r]
    for target in targets:
        command = ["make", "--no-print-directory", "-n", "-o", ".venv/.installed", target]
        first = subprocess.check_output(command, cwd=root, text=True).split()
        assert first[1] == "check-data" and first[2] in DATA_SETS, target
