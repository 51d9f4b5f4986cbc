"""A command that reads a damaged file of a run names it, and never goes on without it."""

import pytest

from tests.studies import client_of, rate

REPORT, COMPARE, STATUS = ("report", "--no-explain"), ("compare",), ("status",)
DECODE, SCORE = ("decode", "--method", "is"), ("score", "{run}/is.jsonl")

READERS = {
    "sweeps/*/points.json": [REPORT, DECODE, STATUS],
    "sweeps/*/manifest.json": [REPORT, DECODE, STATUS],
    "scores/*.json": [REPORT, COMPARE, STATUS],
    "results.json": [REPORT, COMPARE, STATUS, (*SCORE, "--save-as", "new")],
    "comparisons.json": [REPORT, COMPARE],
    "captions/is-test-*/captions.jsonl": [REPORT, DECODE, SCORE, STATUS],
    "captions/is-val-*/captions.jsonl": [REPORT, STATUS],
    "trials/*.test/trials.jsonl": [REPORT, DECODE, SCORE, STATUS],
    "data/items.jsonl": [REPORT, DECODE, SCORE, STATUS],
    "models/attend/history.jsonl": [REPORT],
    "photos.json": [REPORT],
}


def cut(content):
    return content[: len(content) // 2]


def zeroed(content):
    return cut(content).ljust(len(content), b"\0")


@pytest.mark.parametrize("pattern", READERS)
def test_a_damaged_file_is_named(scored, pattern):
    scored("compare")
    content = (file := min(scored.run.glob(pattern))).read_bytes()
    for damage in (cut, zeroed):
        file.write_bytes(damage(content))
        for command in READERS[pattern]:
            result = scored.invoke(*(part.format(run=scored.run) for part in command))
            assert file.name in result.output and file.parent.name in result.output, command
            assert result.exit_code == 1 or command == STATUS, command


@pytest.mark.parametrize("pattern", ["scores/*.json", "sweeps/*/*.json"])
def test_a_missing_file_is_named(scored, pattern):
    for file in sorted(scored.run.glob(pattern)):
        file.rename(aside := scored.run / "aside")
        assert file.name in scored.error(*REPORT)
        aside.rename(file)


def test_the_command_that_the_error_advises_mends_the_run(scored):
    before = scored.json("compare")
    for file in (*scored.run.glob("scores/*"), *scored.run.glob("sweeps/*/points.json")):
        file.write_bytes(cut(file.read_bytes()))
    scored("sweep-lambda", "--lambda", "0.3,0.6,1", "--beam", 3, "--force")
    for row in ("literal", "is"):
        scored("score", scored.run / f"{row}.jsonl", "--save-as", row)
    assert scored.json("compare") == before
    scored(*REPORT)


def test_the_report_does_not_drop_a_damaged_study(scored):
    rate(client_of(scored, scored.run / "is.jsonl", "--limit", 4), "a", lambda _: {"choice": 0})
    for name in ("plan.json", "answers.jsonl"):
        content = (file := scored.run / "studies/choice" / name).read_bytes()
        for damaged in (b"{\n" + content, b'{"correct": 1}\n'):
            file.write_bytes(damaged)
            assert str(file) in scored.error(*REPORT)
        file.write_bytes(content)
