import json
import shutil

import pytest

from pragcli.core.text import words
from pragcli.datasets.cub import CubFolder, read_cub
from pragcli.items.workspace import Workspace
from pragcli.metrics.alignment import Cue, issue_f1
from pragcli.training import train
from pragcli.trials.answers import read_cub_attributes
from tests.test_pipeline import scored


@pytest.mark.parametrize(
    ("issue", "caption", "addressed"),
    [
        ("has_wing_color", "a bird with black and shiny wings", True),
        ("has_wing_color", "a black bird with very shiny wings", False),
        ("has_wing_color", "wings that are black", False),
        ("has_bill_shape", "a long pointed beak", True),
        ("has_bill_color", "a long pointed beak", False),
        ("What colour is the sky?", "a plane in a clear blue sky", True),
        ("What colour is the sky?", "a blue plane high in the sky", False),
        ("What sport is this?", "a man playing tennis", True),
        ("What sport is this?", "a man outside", False),
    ],
)
def test_when_a_caption_addresses_an_issue(issue, caption, addressed):
    assert Cue.of(issue, ["tennis", "golf"]).is_in(words(caption)) == addressed


def test_alignment_worked_out_on_paper():
    answers = {"has_wing_color": [], "has_bill_color": []}
    captions = ["red wings and a black bill", "a black bill", "a bird", "red wings"]
    precision, recall = 2 / 4, 2 / 4
    measure = issue_f1(captions, ["has_wing_color"] * 4, answers)
    assert measure.value() == pytest.approx(100 * 2 * precision * recall / (precision + recall))
    assert issue_f1(captions[:1], ["has_bill_color"], answers).value() == pytest.approx(200 / 3)


def test_attributes_come_per_photo_or_else_per_species(birds, tmp_path):
    cub = CubFolder.find(shutil.copytree(birds, tmp_path / "birds"))
    items, labels = (
        read_cub(cub, None, False, 0),
        cub.root / "attributes/image_attribute_labels.txt",
    )
    labels.write_text(labels.read_text().replace(" 4 0.0\n", " 4 0  1.5\n", 50))
    per_photo, source = read_cub_attributes(cub, items)
    assert (per_photo["has_crown_color"]["1"], "photo" in source) == ({"red"}, True)
    labels.unlink()
    assert read_cub_attributes(cub, items) == (per_photo, "CUB's attributes, per species")


def test_the_issue_steers_captions(trained):
    trained("build-issues", "--only", "has_crown_color", "--only", "has_bill_color", "--side", 9)
    crowned = {}
    for trial in Workspace(trained.run).trial_set("issues", "test").trials:
        assert trial.target not in trial.mates + trial.distractors
        if trial.issue == "has_crown_color" and trial.target.label == "Red crowned Warbler":
            crowned |= {c.label: c in trial.mates for c in trial.mates + trial.distractors}
    assert [label for label, is_mate in crowned.items() if is_mate] == ["Red crowned Warbler"]
    literal, issue = (
        scored(trained, "--trials", "issues", "--method", method)["metrics"]["issue_f1"]["value"]
        for method in ("literal", "issue")
    )
    assert issue > literal + 10
    swept = trained.json("sweep-lambda", "--trials", "issues", "--method", "issue", "--limit", 6)
    assert len({point["settings"]["alpha"] for point in swept["sweeps"][0]["points"]}) == 8
    assert [plot.rpartition("-")[2] for plot in swept["plots"]] == ["alpha.png", "tradeoff.png"]


def test_issues_from_tables_and_vqa(trained, tmp_path):
    a, b, c = Workspace(trained.run).split("test")[:3]

    def built(*options):
        trained("build-issues", "--force", *options)
        trials = Workspace(trained.run).trial_set("issues", "test").trials
        return {t.target.item: ({m.item for m in t.mates}, len(t.distractors)) for t in trials}

    expected = {a.id: ({b.id}, 1), b.id: ({a.id}, 1), c.id: (set(), 2)}
    table = tmp_path / "issues.csv"
    table.write_text(f"Image;sky\n{a.image};Blue\n{b.id};blue \n{c.image};grey\n")
    assert built("--table", table) == expected
    table.write_text(f"image,question,answer\n{a.id},Sky?,x\n{b.id},Sky?,x\n{c.id},Sky?,y\n")
    assert built("--table", table) == expected
    table.write_text(f"image,has_wing_color\n{a.id},1\n{b.id},TRUE\n{c.id},0\n")
    assert built("--table", table).keys() == {a.id, b.id}

    asked = list(enumerate(zip((a, b, c), ("Sky?", "sky ?", "Sky?"), "xxy", strict=True)))
    questions = [{"question_id": n, "question": text} for n, (_, text, _) in asked]
    answers = [
        {"question_id": n, "image_id": int(item.id), "multiple_choice_answer": answer}
        for n, (item, _, answer) in asked
    ]
    (tmp_path / "q.json").write_text(json.dumps({"questions": questions}))
    (tmp_path / "a.json").write_text(json.dumps({"annotations": answers}))
    assert built("--vqa", tmp_path / "q.json", tmp_path / "a.json") == expected
    table.write_text(f"image,sky\n{a.id},blue\n{b.id},blue\n")
    assert "different answers" in trained.error("build-issues", "--table", table)


def test_a_pretrained_model_answers_a_question(trained, tiny):
    facts = trained.json("build-issues", "--question", "a bird?", "--speaker", tiny / "llava")
    assert (facts["issues"], facts["test"]) == (1, 48)


def test_describe_sets_photos_against_other_answers(pragcap, tiny, bird_photos, monkeypatch):
    a, b, c = photos = list(map(str, bird_photos[:3]))
    answers = {a: frozenset(["blue"]), b: frozenset(["grey"]), c: frozenset(["blue"])}
    monkeypatch.setattr("pragcli.collection.describing.ask", lambda *_: answers)
    lines = pragcap.lines(
        "describe", *photos, "--all", "--question=Sky?", "--speaker", tiny / "blip"
    )
    found = [(line["answer"], sorted(line["distractors"])) for line in lines]
    assert found == [("blue", [b]), ("grey", sorted([a, c])), ("blue", [b])]


@pytest.mark.parametrize("method", ["bounded-is", "rsa", "rs"])
def test_describe_takes_each_method_with_a_trained_speaker(photo_run, bird_photos, method):
    options = ("--method", method, "--speaker", "show-tell")
    [line] = photo_run.lines("describe", *bird_photos[:3], *options)
    assert line["caption"]


def test_character_speakers_on_halves_judge_each_other(photo_run, monkeypatch, tmp_path):
    seen, fit = [], train.fit
    monkeypatch.setattr(
        train,
        "fit",
        lambda task, *rest: seen.append({e.context for e in task.examples}) or fit(task, *rest),
    )
    for half in (1, 2):
        options = (
            "--unit",
            "char",
            "--half",
            half,
            "--epochs",
            2,
            "--seed",
            half,
            "--batch-size",
            16,
        )
        photo_run("train", "--model", "show-tell", "--name", f"char-{half}", *options)
    assert (len(seen[0]), len(seen[1]), seen[0] & seen[1]) == (58, 58, set())
    photo_run("mine-pairs", "--cluster", 10, "--size", 4)
    photo_run("decode", "--method", "rsa", "--speaker", "char-1", "--out", tmp_path / "out")
    assert "guided" in photo_run.error("score", tmp_path / "out", "--listener", "char-1")
    scores = photo_run.json("score", tmp_path / "out", "--listener", "char-2")
    assert (scores["settings"]["alpha"], scores["settings"]["beam"]) == (5, 10)
    assert "bird" in (tmp_path / "out").read_text()
