import itertools
import logging

from pragcli.core import progress


def test_a_log_gets_the_count_and_the_time_left_now_and_then(monkeypatch, caplog):
    monkeypatch.setattr(progress.time, "monotonic", itertools.count(step=15).__next__)
    monkeypatch.setattr(progress.Progress, "update", lambda *_, **__: None)
    with caplog.at_level(logging.INFO, "pragcli"):
        assert list(progress.progress(["ab"] * 5, "Describing", 10, len)) == ["ab"] * 5
    assert caplog.messages == [
        "Describing: 4 of 10, about 0:00:45 left.",
        "Describing: 8 of 10, about 0:00:15 left.",
    ]
