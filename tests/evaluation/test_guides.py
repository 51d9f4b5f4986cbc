"""No model judges the captions that it guided, whatever becomes of the file or of the name."""

import json
import shutil

import pytest
import torch
import transformers as hf
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from pragcli.core.files import read_json, write_json
from pragcli.evaluation.options import ScoreOptions
from pragcli.evaluation.scoring import CaptionFiles
from pragcli.items.workspace import Workspace
from pragcli.models.weights import hub_weights, weights_mark
from pragcli.tables.reading import table_text


def test_an_export_and_its_copies_are_recognised(scored, tmp_path):
    guided = ("--method", "rs-listener", "--lambda", 0.1, "--samples", 20)
    scored("decode", *guided, "--out", export := tmp_path / "guided.json")
    rows = [{"id": r["image_id"], "caption": r["caption"].title() + "."} for r in read_json(export)]
    (copy := tmp_path / "elsewhere/copy.csv").parent.mkdir()
    copy.write_text(table_text(copy, rows[::2]), "utf-8")
    for file in (export, copy):
        assert "guided these captions" in scored.error("score", file, "--listener", "listener")
    shutil.rmtree(scored.run / "captions")
    assert "guided these captions" in scored.error("score", export, "--listener", "listener")
    scored("decode", "--method", "literal", "--out", export, "--force")
    scored("score", export, "--listener", "listener")
    shutil.copytree(scored.run / "models/attend", scored.run / "models/judge")
    assert "under another name" in scored.error("score", export, "--listener", "judge")


def test_an_export_is_recognised_far_from_its_run_and_its_folder(
    photo_run, tiny, tmp_path, monkeypatch
):
    photo_run("mine-pairs", "--split", "test", "--size", 2)
    guided = ("--method", "rs-listener", "--reranker", tiny / "siglip", "--samples", 3)
    photo_run("decode", "--trials", "easy", *guided, "--out", out := tmp_path / "out.jsonl")
    (moved := tmp_path / "elsewhere/moved.jsonl").parent.mkdir()
    out.rename(moved)
    no_run = Workspace(tmp_path / "none"), moved, ScoreOptions(images=tmp_path)
    files = CaptionFiles(*no_run)
    assert str(tiny / "siglip") in files.guides and files.of_unknown_run is None
    monkeypatch.setenv("PRAGCAP_CACHE", str(tmp_path / "another user"))
    assert CaptionFiles(*no_run).of_unknown_run == moved


def test_a_model_is_known_by_its_weights(pragcap, tiny, bird_photos, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for photo in bird_photos[:3]:
        shutil.copy(photo, folder)
    guide, table = shutil.copytree(tiny / "siglip", tmp_path / "guide"), tmp_path / "alt.csv"
    pragcap("describe", folder, "--speaker", tiny / "blip", "--listener", guide, "--out", table)
    shutil.rmtree(guide)
    other = shutil.copytree(tiny / "siglip", tmp_path / "other")
    (other / "model.safetensors").unlink()
    model = hf.AutoModel.from_pretrained(tiny / "siglip", dtype=torch.bfloat16)
    model.save_pretrained(other, max_shard_size="5KB")
    score = ("score", table, "--images", folder, "--clip-model")
    assert "under another name" in pragcap.error(*score, other)
    assert "guided" in pragcap.error("audit", folder, "--captions", table, "--listener", other)
    assert "clip_score" in pragcap.json(*score, tiny / "clip")["metrics"]
    model.apply(lambda module: getattr(module, "reset_parameters", bool)())
    model.save_pretrained(tmp_path / "retrained")
    marks = {weights_mark(hub_weights(str(p), False)) for p in (other, tmp_path / "retrained")}
    assert len(marks) == 2 and None not in marks


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda weights: dict(list(weights.items())[1:]), "missing"),
        (
            lambda weights: {k: v * torch.nan if v.ndim > 1 else v for k, v in weights.items()},
            "NaN",
        ),
    ],
)
def test_a_damaged_listener_gives_no_score(scored, damage, message):
    file = scored.run / "models/listener/best.safetensors"
    with safe_open(file, "pt") as stored:
        metadata = stored.metadata()
    save_file({k: v.clone() for k, v in damage(load_file(file)).items()}, file, metadata)
    manifest = json.loads(file.with_name("manifest.json").read_text())
    manifest["sizes"][file.name] = file.stat().st_size
    write_json(file.with_name("manifest.json"), manifest)
    assert message in scored.error("score", scored.run / "is.jsonl", "--listener", "listener")


def test_a_guide_of_describe_cannot_judge_its_captions_wherever_they_went(
    pragcap, tiny, bird_photos, tmp_path
):
    (folder := tmp_path / "photos").mkdir()
    for photo in bird_photos[:3]:
        shutil.copy(photo, folder)
    models = ("--speaker", tiny / "blip", "--listener", tiny / "siglip")
    printed = pragcap("describe", folder, *models, "--export", "txt,metadata", "--json").stdout
    (redirected := tmp_path / "said.jsonl").write_text(printed, "utf-8")
    for file in (redirected, folder / "metadata.jsonl"):
        score = ("score", file, "--images", folder, "--clip-model")
        assert "guided these captions" in pragcap.error(*score, tiny / "siglip")
        assert "clip_score" in pragcap.json(*score, tiny / "clip")["metrics"]
    (folder / "metadata.jsonl").unlink()
    assert "guided these captions" in pragcap.error("audit", folder, "--listener", tiny / "siglip")
