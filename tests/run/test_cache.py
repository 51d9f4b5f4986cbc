"""The one cache: its limit, its sharing, and databases that are damaged or someone else's."""

import pickle
import shutil
import sqlite3
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import pytest

from pragcli import UserError
from pragcli.run import user_cache as users
from pragcli.run.cache import Cache


def edit(folder, statement, *values):
    with closing(sqlite3.connect(next(folder.rglob("cache.db")))) as database, database:
        return database.execute(statement, values).fetchall()


def fill(folder, name):
    cache = Cache(folder, most_bytes=1e9)
    for number in range(30):
        cache.put([name, number], name.encode() * number + b".")


def test_the_least_recently_used_go_and_other_files_stay(user_cache, monkeypatch):
    monkeypatch.setenv("PRAGCAP_CACHE_GB", "0.001")
    (mine := user_cache / "cache.db").write_bytes(bytes(2_000_000))
    cache = users.user_cache()
    for number in range(100):
        cache.put(number, bytes(20_000))
        assert cache.get(0, len) == 20_000
    assert cache.get(1, len) is None and cache.get(99, len) == 20_000
    assert sum(file.stat().st_size for file in cache.folder.iterdir()) <= 1_000_000
    assert mine.read_bytes() == bytes(2_000_000)


@pytest.mark.parametrize("typed", ["-1", "nan", "5 GB"])
def test_a_wrong_limit_is_refused(monkeypatch, typed):
    monkeypatch.setenv("PRAGCAP_CACHE_GB", typed)
    with pytest.raises(UserError, match="number of gigabytes"):
        users.user_cache()


def test_a_moved_cache_keeps_its_values_and_groups(tmp_path):
    for key in "ab":
        Cache(tmp_path / "old").put(key, b"kept", group=key)
    cache = Cache(shutil.move(tmp_path / "old", tmp_path / "new"))
    cache.remove_group("a")
    assert [cache.get(key, bytes) for key in "ab"] == [None, b"kept"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_processes_share_a_cache_without_a_write_ahead_log(tmp_path):
    workers = [get_context("fork").Process(target=fill, args=(tmp_path, n)) for n in "abc"]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    cache = Cache(tmp_path)
    assert all(cache.get([name, n], len) == n + 1 for name in "abc" for n in range(30))
    assert edit(tmp_path, "PRAGMA journal_mode") != [("wal",)]


def test_a_folder_that_cannot_be_written_is_replaced_while_it_is_needed(tmp_path):
    (tmp_path / "file").touch()
    cache = Cache(tmp_path / "file/cache")
    cache.put("key", b"kept")
    assert cache.get("key", bytes) == b"kept"
    folder = cache.folder
    del cache
    assert not folder.exists()


def test_a_changed_value_is_computed_again(tmp_path):
    Cache(tmp_path).put("key", b"right")
    [(stored,)] = edit(tmp_path, "SELECT value FROM Cache")
    edit(tmp_path, "UPDATE Cache SET value = ?", stored.replace(b"right", b"wrong"))
    assert Cache(tmp_path).value("key", lambda: b"anew", bytes, bytes) == b"anew"


def test_another_persons_cache_is_only_data(tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    (mine := tmp_path / "mine").write_text("private")
    Cache(tmp_path).put("key", b"value")
    edit(tmp_path, "INSERT INTO Settings VALUES ('_directory', ?)", str(tmp_path))
    edit(tmp_path, "UPDATE Cache SET mode = 4, value = ?", pickle.dumps(Touches()))
    assert Cache(tmp_path).get("key", bytes) is None
    edit(tmp_path, "UPDATE Cache SET mode = 2, value = NULL, filename = ?", str(mine))
    assert Cache(tmp_path).get("key", bytes) is None
    Cache(tmp_path).remove("key")
    assert {path.name for path in tmp_path.iterdir()} == {"mine", "computed"}
