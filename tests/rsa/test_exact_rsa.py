import math
import subprocess
import sys

import numpy as np
import pytest

# The talk's "A simple example" and "Example calculation".
FACES = "message,r1,r2,r3\nbeard,1,0,0\nglasses,1,1,0\ntie,0,1,1\n"
SHAPES = ",a,b,c,d\nsmall,1,0,1,0\nred,1,1,0,0\ncircle,0,1,1,0\ngreen,0,0,1,1\n"


@pytest.fixture
def rsa(pragcap, tmp_path):
    def run(*texts, options="", how=pragcap.json):
        paths = [tmp_path / f"lexicon{number}.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        return how("rsa", *paths, *options.split())

    return run


def rows(table):
    return [[round(p, 2) for p in row.values()] for row in table.values()]


def test_the_talks_simple_example(rsa, pragcap):
    agents = rsa(FACES)
    assert list(agents) == ["L0", "S1", "L1"]
    assert rows(agents["L0"]) == [[1, 0, 0], [0.5, 0.5, 0], [0, 0.5, 0.5]]
    assert rows(agents["S1"]) == [[0.67, 0.33, 0], [0, 0.5, 0.5], [0, 0, 1]]
    assert rows(agents["L1"]) == [[1, 0, 0], [0.4, 0.6, 0], [0, 0.33, 0.67]]
    assert agents["S1"]["r1"]["beard"] == pytest.approx(2 / 3)
    assert "glasses 0.40 0.60 0.00" in " ".join(rsa(FACES, how=pragcap).stdout.split())


def test_the_talks_example_calculation(rsa):
    agents = rsa(SHAPES, options="--issue a,b|c,d --no-base-term")
    assert {name: rows(table) for name, table in agents.items()} == {
        "S0": [[0.5, 0.5, 0, 0], [0, 0.5, 0.5, 0], [0.33, 0, 0.33, 0.33], [0, 0, 0, 1]],
        "L1": [[0.6, 0, 0.4, 0], [0.5, 0.5, 0, 0], [0, 0.6, 0.4, 0], [0, 0, 0.25, 0.75]],
        "S1": [[0.55, 0.45, 0, 0], [0, 0.45, 0.55, 0], [0.38, 0, 0.38, 0.24], [0, 0, 0, 1]],
        "S1^C": [[0.27, 0.45, 0.27, 0]] * 2 + [[0.22, 0, 0.22, 0.56]] * 2,
    }


def test_the_issue_speaker_of_the_formula_stays_truthful(rsa):
    speaker = rsa(SHAPES, options="--issue a,b|c,d")["S1^C"]["a"]
    assert list(speaker.values()) == pytest.approx([0.3 / 0.8, 0.5 / 0.8, 0, 0])
    # Within the cell, "small" picks out a and "red" leaves a and b even: entropies 0 and log 2.
    speaker = rsa(SHAPES, options="--issue a,b|c,d --beta 0.4")["S1^C+H"]["a"]
    assert speaker["red"] / speaker["small"] == pytest.approx(2**0.4 / 0.6**0.6)


@pytest.mark.parametrize("start", ["listener", "speaker"])
def test_priors_costs_alpha_and_depth_equal_plain_arithmetic(rsa, start):
    prior, costs = np.array([1, 2, 5]), np.array([[0.5], [0], [1]])
    table, expected = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 1]]), {}
    names = "L0 S1 L1 S2 L2 S3 L3" if start == "listener" else "S0 L1 S1 L2 S2 L3 S3"
    for name in names.split():
        table = table * prior if name[0] == "L" else (table * np.exp(-costs)) ** 2
        table = table / table.sum(axis=int(name[0] == "L"), keepdims=True)
        expected[name] = table if name[0] == "L" else table.T
    options = f"--alpha 2 --depth 3 --start {start}"
    agents = rsa(FACES, options=f"{options} --prior r1=1,R2=2,r3=5 --cost beard=0.5 --cost tie=1")
    assert list(agents) == list(expected)
    for name, found in agents.items():
        np.testing.assert_allclose([list(row.values()) for row in found.values()], expected[name])
    inside = "m;r1;r2;r3;Cost\nbeard;1;0;0;0,5\nglasses;1;1;0;0\ntie;0;1;1;1\nPrior;1;2;5\n"
    assert rsa(inside, options=options) == agents


def test_joint_inference_over_lexicons(rsa):
    loose, strict = ",few,every\nsome,1,1\nall,0,1\n", ",every,few\nall,1,0\nsome,0,1\n"
    agents = rsa(loose, strict, options="--lexicon-prior 3,1")
    # "some" is said of few always, and of every a third of the time under the loose lexicon.
    assert rows(agents["L1_joint"]["some"]) == [[0.6, 0.2], [0.2, 0]]
    assert agents["L1"]["some"] == pytest.approx({"few": 0.8, "every": 0.2})


def test_a_large_alpha_and_depth_stay_numbers(rsa):
    listener = rsa(FACES, options="--alpha 50 --depth 100")["L100"]
    assert math.isclose(listener["glasses"]["r2"], 1)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffFaces, from the talk\r\n\r\n" + FACES.replace("\n", "\r\n\r\n"),
        "Faces;;;;\n;;;;\n" + FACES.replace(",", " ; ").replace("\n", ";\n"),
        FACES.replace(",1", "\tTRUE").replace(",0", "\t").replace(",", "\t"),
    ],
)
def test_a_lexicon_as_people_save_it(rsa, text):
    assert rsa(text) == rsa(FACES)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (FACES.replace("tie,0,1,1", "tie,0,1,0"), "", "no message fits the state r3"),
        (FACES + "hat,0,0,0\n", "", "hat fits no state"),
        (FACES + "hat,1,x,0\n", "", "line 5: 'x' under r2"),
        (FACES + "hat,1,0\n", "", "line 5: 2 values"),
        (FACES + "tie,1,0,0\n", "", "tie twice"),
        ("just words\n", "", "needs one header"),
        (FACES, "--prior r1=1", "leaves out r2, r3"),
        (FACES, "--prior r1=0,r2=1,r3=1", "above 0"),
        (FACES, "--cost hat=1", "beard, glasses, tie"),
        (FACES, "--issue r1|r2", "r3"),
    ],
)
def test_what_cannot_be_computed_is_named(rsa, pragcap, text, options, message):
    assert message in rsa(text, options=options, how=pragcap.error)


def test_it_starts_without_torch(tmp_path):
    (tmp_path / "faces.csv").write_text(FACES)
    command = [sys.executable, "-X", "importtime", "-m", "pragcli", "rsa", tmp_path / "faces.csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "numpy" in done.stderr
    assert "torch" not in done.stderr


def test_the_messages_may_stand_last_above_a_row_of_totals(rsa):
    clean = rsa("message,r1,r2\nhat,0,1\nglasses,1,1\n")
    assert rsa("r1,r2,Message\n0,1,hat\n1,1,glasses\n1,2,Total\n") == clean
