import errno
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from PIL import Image

from pragcli.core import limits
from pragcli.core.files import export, file_fingerprint, write_bytes
from pragcli.datasets import photo_features
from tests.conftest import ROOT, TINY_ENCODER


def fingerprints(folder):
    return {path: file_fingerprint(path) for path in folder.rglob("*") if path.is_file()}


@contextmanager
def room_for(size):
    """A disk on which no file grows past `size`."""
    limit, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limit[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
        signal.signal(signal.SIGXFSZ, handler)


def test_killed_commands_end_as_undisturbed_ones():
    command = [sys.executable, "-m", "tests.kills", "2"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert done.stdout.count("the same after 2 kills") == 5, done.stderr


def test_the_next_write_removes_what_a_kill_left(tmp_path):
    killed = (
        "import os, sys; from pathlib import Path; from pragcli.core.files import write_bytes;"
        "write_bytes(Path(sys.argv[1]), b'lost', last_step=lambda _: os.kill(os.getpid(), 9))"
    )
    subprocess.run([sys.executable, "-c", killed, tmp_path / "a.txt"])
    assert [file.name[:9] for file in tmp_path.iterdir()] == [".partial-"]
    (tmp_path / ".partial-notes").write_text("the user's")
    write_bytes(tmp_path / "b.txt", b"whole")
    assert sorted(file.name for file in tmp_path.iterdir()) == [".partial-notes", "b.txt"]


def test_a_write_outlasts_another_command_that_clears_up(tmp_path):
    steps = iter([Path.unlink, Path.stat])
    write_bytes(tmp_path / "a.txt", b"whole", last_step=lambda partial: next(steps)(partial))
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"whole"]


def test_force_keeps_a_copy_of_an_export_only_if_it_was_edited(tmp_path, caplog):
    caplog.set_level("INFO", "pragcli")
    for text in ("first", "second"):
        export(out := tmp_path / "findings.csv", text, force=True)
    assert not list(tmp_path.rglob("replaced-*"))
    out.write_text("second, with my notes")
    out.chmod(0o600)
    export(out, "third", force=True)
    [copy] = tmp_path.rglob("replaced-*")
    assert (copy.read_text(), out.read_text()) == ("second, with my notes", "third")
    assert str(copy) in caplog.text and copy.stat().st_mode & 0o777 == 0o600


def test_a_full_disk_damages_nothing_finished(trained, birds):
    finished = fingerprints(trained.run)
    retrain = ("train", "--epochs", 1, "--limit", 3, "--force")
    for size, command in (
        (10_000, ("prep-cub", birds, "--crop", "--force", *TINY_ENCODER)),
        (10_000, retrain),
        (6_000_000, retrain),  # room for the model, but not for its optimiser too
    ):
        with room_for(size):
            message = trained.error(*command)
        assert os.strerror(errno.EFBIG) in message and str(trained.run) in message
        assert finished.items() <= fingerprints(trained.run).items()
    trained(*retrain)


def test_a_truncated_chunk_of_unfinished_work_is_named(pragcap, birds, monkeypatch):
    monkeypatch.setattr(photo_features, "CHUNK_PHOTOS", 80)
    pragcap(*(command := ("prep-cub", birds, *TINY_ENCODER)), "--shard", "0/2")
    [chunk] = pragcap.run.glob("unfinished/*/*.h5")
    chunk.write_bytes(chunk.read_bytes()[:5000])
    assert f"{chunk} can't be read" in pragcap.error(*command)
    chunk.unlink()
    assert sum(pragcap.json(*command)["items"].values()) == 144


def test_nothing_is_written_into_the_data(pragcap, birds):
    before = fingerprints(birds)
    pragcap("prep-cub", birds, *TINY_ENCODER)
    pragcap("build-issues", "--size", 5)
    assert fingerprints(birds) == before


def test_a_lexicon_or_photo_past_the_limit_is_refused_under_a_memory_cap(tmp_path):
    (lexicon := tmp_path / "lexicon.csv").touch()
    os.truncate(lexicon, 2**33)
    Image.new("1", (13_000, 13_000)).save(photo := tmp_path / "huge.png")

    def refusal(megabytes, *arguments):
        def cap():
            resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 2**20,) * 2)

        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, capture_output=True, text=True, preexec_fn=cap, env=environment
        ).stderr

    assert refusal(300, "-m", "pragcli", "rsa", lexicon).startswith(
        f"Error: {lexicon} is too large"
    )
    opening = "import sys; from pragcli.photos.opening import *; open_photo(sys.argv[1])"
    assert f"more than {limits.PHOTO_PIXELS:,} pixels" in refusal(300, "-c", opening, photo)


@pytest.mark.parametrize(
    ("options", "message"),
    [(("--beam", 1001), "between 1 and 1,000"), (("--beam", 1000), "more than the 20,000")],
)
def test_a_search_past_the_limit_is_refused(photo_run, options, message):
    photo_run("mine-pairs", "--split", "train", "--cluster", 30, "--size", 1)
    assert message in photo_run.error("decode", *options)
