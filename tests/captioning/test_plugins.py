"""A user's own method, speaker and listener, from the command line and from Python."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image

import pragcli
from pragcli.core.plugins import load_plugin
from pragcli.decoding.methods import BUILT_IN
from tests.conftest import ROOT

PAGE = (ROOT / "docs/your-own-method.md").read_text("utf-8")
EXAMPLES = "\n\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.S))
INTROSPECTIVE = """import pragcli

@pragcli.method
def mine(prefix, step, lam, weight=1.0):
    likelihoods = prefix + step
    return lam * likelihoods[:, 0] + (1 - lam) * weight * pragcli.evidence(likelihoods)
"""
FEW = ("--limit", 6, "--beam", 2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.startswith("ideas")]:
        del sys.modules[name]


def write(text, name="mine.py"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, "utf-8")


def texts(lines):
    return [line["caption"] for line in lines]


@pytest.fixture
def examples():
    write(EXAMPLES)
    return runpy.run_path("mine.py")


def test_the_pages_python_examples_pass(examples):
    tests = [function for name, function in examples.items() if name.startswith("test_")]
    assert len(tests) == 2
    for test in tests:
        test()


def test_the_pages_commands_run(examples, trained):
    commands = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.S)).splitlines()
    printed = [trained(*shlex.split(line)[1:]).stdout for line in commands]
    assert "floor" in printed[0] and (trained.run / "plots/justify-val-by-floor.png").exists()
    assert "--set floor=" in (trained.run / "report.html").read_text("utf-8")
    assert re.search(r"listener:mine.py:by_colour\|code:\w+", printed[-1])


def test_a_users_method_equals_the_built_in_one_that_it_copies(trained):
    write(INTROSPECTIVE)
    own = trained.lines("decode", "--method", "mine.py:mine", *FEW)
    assert texts(own) == texts(trained.lines("decode", "--method", "is", *FEW))
    none = trained.lines("decode", "--method", "mine.py:mine", "--set", "Weight = 0", *FEW)
    assert texts(none) != texts(own)
    method = runpy.run_path("mine.py")["mine"]
    passed = pragcli.decode(run=trained.run, method=method, weight=0, limit=6, beam=2)
    assert texts(passed.captions) == texts(none) and passed.settings["weight"] == 0.0


def test_decode_takes_the_swept_parameter(trained):
    write(INTROSPECTIVE)
    options = ("--method", "mine.py:mine", "--beam", 1)
    [sweep] = trained.json("sweep-lambda", *options, "--lambda", 0.4, "--set", "weight=2,3")[
        "sweeps"
    ]
    assert [point["settings"]["weight"] for point in sweep["points"]] == [2, 3]
    assert "--method mine.py:mine" in trained.json("status")["next"]
    best = sweep["best"]["settings"]["weight"]
    assert f"--lambda 0.4 --set weight={best}" in trained("decode", *options).stderr


@pytest.mark.parametrize("reference", ["mine.py:mine", "ideas.mine:mine"])
def test_an_edit_is_never_served_stale(trained, reference):
    """The edit is to an imported file, and keeps its size."""
    source = INTROSPECTIVE.replace("* weight", "* WEIGHT")
    write("from ideas.numbers import WEIGHT\n" + source)
    write("from .numbers import WEIGHT\n" + source, "ideas/mine.py")
    write("", "ideas/__init__.py")
    command, found = ("decode", "--method", reference, *FEW), []
    for weight in (1, 0):
        write(f"WEIGHT = {weight}\n", "ideas/numbers.py")
        assert "reusing" not in trained(*command).stderr
        assert "reusing" in trained(*command).stderr
        found.append(texts(trained.lines(*command)))
    assert found[0] == texts(trained.lines("decode", *FEW)) != found[1]


def test_an_objects_fingerprint_follows_its_code_and_variables():
    def fingerprint(source):
        exec(source, variables := {"__name__": "notebook"})
        return load_plugin(pragcli.method(variables["f"]), "").fingerprint

    source = "K = 1\ndef g(): return K\ndef f(prefix, step): return step[:, 0] * g()"
    edits = [source, source.replace("K = 1", "K = 2"), source.replace("return K", "return -K")]
    assert len(set(map(fingerprint, edits))) == 3 and fingerprint(source) == fingerprint(source)


def test_a_run_never_runs_the_code_that_it_names(examples, trained):
    write(EXAMPLES + "\nopen('ran', 'w').close()\n")
    trained("mine-pairs", "--split", "test", "--size", 3, "--random")
    own = ("--trials", "random", "--speaker", "mine.py:colours", "--method", "mine.py:margin")
    trained("decode", *own, "--out", "said.jsonl")
    trained("score", "said.jsonl", "--listener", "mine.py:by_colour", "--save-as", "mine")
    Path("ran").unlink()
    write(EXAMPLES + "\nopen('ran', 'a').close()\n")
    for _ in ("with the file", "without it"):
        scores = trained.json("score", "said.jsonl", "--listener", "none")
        assert scores["settings"]["floor"] == 2.0
        assert "never runs" in trained("report").stderr
        assert "margin" in str(trained.json("status"))
        assert not Path("ran").exists()
        Path("mine.py").unlink(missing_ok=True)


def test_a_users_listener_cannot_judge_what_it_guided(examples, trained):
    trained("mine-pairs", "--split", "test", "--size", 3, "--random")
    own = ("--trials", "random", "--method", "mine.py:surest", "--reranker", "./mine.py:by_colour")
    trained("decode", *own, "--out", "said.jsonl")
    for judge in ("mine.py:by_colour", "mine:by_colour"):
        assert "can't judge" in trained.error("score", "said.jsonl", "--listener", judge)


def test_describe_and_pick_take_references_and_objects(examples, pragcap):
    for name in ("orange", "red"):
        examples[name].save(f"{name}.png")
    photos, own = ["orange.png", "red.png"], ("--method", "mine.py:margin", "--set", "floor=8")
    search = ("--lambda", 0.1, "--cut", 0)
    [line] = pragcap.lines("describe", *photos, "--speaker", "mine.py:colours", *own, *search)
    assert (line["literal"], line["caption"]) == ("red", "green")
    models = {"speaker": examples["colours"], "listener": examples["by_colour"]}
    [same] = pragcli.describe(photos, method=examples["surest"], samples=60, cut=0, **models)
    assert same.caption == "green"
    chances = pragcli.pick("green", photos, listener=examples["by_colour"])
    assert chances["orange.png"] > chances["red.png"]


def test_generate_takes_paths_images_and_texts(tiny, bird_photos):
    speaker, (a, b) = tiny / "llava", bird_photos[:2]
    options = {"lam": 0.3, "max_length": 6}
    from_paths = pragcli.generate(speaker, [[a, b], (str(b), [a]), [a, b]], **options)
    from_images = pragcli.generate(speaker, [[Image.open(a), Image.open(b)]], **options)
    [described] = pragcli.describe([a, b], speaker=str(speaker), method="is", **options)
    assert from_paths[0].text == from_paths[2].text == from_images[0].text == described.caption
    assert pragcli.generate(tiny / "t5", [["a dog", "a bird"]], **options)[0].tokens
    with pytest.raises(pragcli.UserError, match="must be a list"):
        pragcli.generate(speaker, [a, b])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return step", r"f \(mine.py, line 1\) gave the shape .* \[trials, beams, vocabulary\]"),
        ("return step[:, 0] * float('nan')", r"f \(mine.py, line 1\) gave NaN"),
        ("return step[:, 0] - float('inf')", "every caption minus infinity"),
        ("pass", "gave a NoneType"),
        ("return 1 / 0", r"f \(mine.py, line 2\) raised ZeroDivisionError"),
        ("return step.unbind(9)", r"f \(mine.py, line 2\) raised IndexError"),
        ("return (", r"mine.py, line 2: "),
        ("pass\nimport absent", "mine.py, line 3, raised ModuleNotFoundError"),
    ],
)
def test_a_fault_names_the_users_function_and_line(trained, body, message):
    write(f"def f(prefix, step):\n    {body}\n")
    assert re.search(message, trained.error("decode", "--method", "mine.py:f", *FEW))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--method mine.py", "FILE.py:NAME"),
        ("--method mine.py:other", "has no 'other'. It has mine"),
        ("--method absent.py:f", "there is no file absent.py"),
        ("--method absent.module:f", "there is no module absent.module"),
        ("--method mine.py:mine --set weight", "--set takes NAME=VALUE"),
        ("--method mine.py:mine --set height=1", "no setting called 'height'"),
        ("--method mine.py:mine --set weight=1,2", "Only `pragcap sweep-lambda` takes a list"),
        ("--method mine.py:mine --set lambda=2", "--lambda must be between 0 and 1"),
        ("--method mine.py:mine --set lam=0 --lambda 1", "given twice"),
        ("--speaker mine.py:mine", "is a method, not"),
    ],
)
def test_a_mistyped_option_gets_one_message(trained, options, message):
    write(INTROSPECTIVE)
    assert message in trained.error("decode", *options.split())


def test_a_method_may_change_its_inputs_in_place(trained):
    write("def f(prefix, step):\n    step += prefix\n    return step[:, 0]\n")
    own = trained.lines("decode", "--method", "mine.py:f", *FEW)
    literal = trained.lines("decode", "--method", "literal", *FEW)
    assert [(a["caption"], a["log_prob"]) for a in own] == [
        (a["caption"], pytest.approx(a["log_prob"], abs=1e-3)) for a in literal
    ]


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_method_passes_the_check(name):
    assert pragcli.check_method(name, distractors=2) is None


def test_the_checks_find_faults(examples):
    items, rows, palette = (
        [examples["orange"], examples["red"]],
        examples["Rows"],
        examples["Palette"],
    )

    def speaker_with(state):
        start = lambda self, contents: state(palette().start(contents).hidden)  # noqa: E731
        return type("Faulty", (palette,), {"start": start})

    class IgnoresParents(rows):
        def select(self, contexts):
            return type(self)(self.hidden[contexts])

        def advance(self, parents, tokens):
            return type(self)(super().advance(torch.zeros_like(parents), tokens).hidden)

    class InPlace(IgnoresParents):
        def advance(self, parents, tokens):
            self.hidden[..., 0] += 1
            return rows(self.hidden).advance(parents, tokens)

    class Uncached(palette):
        def full_pass(self, content, tokens):
            return self.start([content]).hidden[0, 0]

    def mixes_trials(prefix, step):
        return step[:, 0] - step[:, 0].mean()

    def knows_the_target(sentences, candidates):
        return [[1, 0]] * len(sentences)

    for check, arguments, message in [
        (pragcli.check_speaker, (speaker_with(IgnoresParents), items), "reorder its rows"),
        (pragcli.check_speaker, (speaker_with(InPlace), items), "in place"),
        (pragcli.check_speaker, (Uncached, items), "differs from a full pass"),
        (pragcli.check_method, (mixes_trials,), "one trial affect another"),
        (pragcli.check_listener, (knows_the_target, ["a"], items), "order of the candidates"),
        (pragcli.check_listener, (lambda s, c: [[0]], ["a"], items), "gave the shape"),
    ]:
        with pytest.raises(pragcli.UserError, match=message):
            check(*arguments)


def test_a_methods_name_stands_only_in_its_definition():
    # These are also ordinary words, or the names of a command or field.
    names = [re.escape(name) for name in BUILT_IN if name not in ("literal", "is", "issue", "rsa")]
    for file in (ROOT / "pragcli").rglob("*.py"):
        if file.name != "methods.py":
            found = re.findall(rf"[\"']({'|'.join(names)})[\"']", file.read_text("utf-8"))
            assert not found, file
