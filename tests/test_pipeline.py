import json
import shlex
import subprocess
import sys

import pytest
import torch
from pycocotools.coco import COCO

from pragcli.captioning import captioner
from pragcli.captioning import run_captioner as captioning
from pragcli.cli import app
from pragcli.core.errors import UserError
from pragcli.core.files import read_json, read_jsonl, write_json
from pragcli.run.directory import Recipe, Run
from tests.conftest import TINY_ENCODER

COMMANDS = [command.name for command in app.registered_commands]


def scored(pragcap, *options):
    file = pragcap.run / "out.jsonl"
    pragcap("decode", *options, "--out", file, "--force")
    return pragcap.json("score", file)


def test_the_demo_shows_that_introspection_helps(pragcap):
    shown = pragcap("demo").stdout
    assert "birds are drawn" in shown and shown.endswith(f"{pragcap.run / 'report.html'}\n")
    results = read_json(pragcap.run / "results.json")
    literal, introspective = (results[row]["metrics"] for row in ("literal", "is"))
    assert introspective["accuracy"]["value"] > literal["accuracy"]["value"] + 10
    assert introspective["cider_d"]["value"] > 1.5 * literal["cider_d"]["value"]


def test_each_pragmatic_method_beats_chance_ranking(trained):
    chance = scored(trained, "--method", "rs-random")["metrics"]["accuracy"]["value"]
    for method in ("is", "semi-blind-is", "blind-is", "rs", "rs-listener"):
        scores = scored(trained, "--method", method, "--lambda", 0.3)
        assert scores["n"] == 48
        assert scores["metrics"]["accuracy"]["value"] > chance + 10, method
        assert "references:proxy|listener:ngram" in scores["signature"]


def test_decode_takes_the_lambda_that_val_chose(trained):
    swept = trained.json("sweep-lambda", "--method", "is", "--beam", 2)
    [sweep] = swept["sweeps"]
    assert [point["settings"]["lam"] for point in sweep["points"]] == [n / 10 for n in range(11)]
    best = max(point["metrics"]["cider_d"]["value"] for point in sweep["points"])
    assert sweep["best"]["metrics"]["cider_d"]["value"] == best
    assert (trained.run / "plots/justify-val-lambda.png").stat().st_size > 10_000
    assert scored(trained)["settings"] == sweep["best"]["settings"]
    trained("sweep-lambda", "--lambda", "0.85")
    trained("sweep-lambda", "--lambda", "0.15", "--split", "test")
    assert scored(trained)["settings"]["lam"] == 0.85
    assert scored(trained, "--lambda", 0.25)["settings"]["lam"] == 0.25


def test_a_sweep_over_samples_has_its_own_plot(trained):
    swept = trained.json("sweep-lambda", "--method=is,rs", "--lambda=0.3,0.7", "--samples=2,8")
    assert [len(sweep["points"]) for sweep in swept["sweeps"]] == [2, 4]
    assert any(plot.endswith("samples.png") for plot in swept["plots"])


def test_a_guide_may_not_judge(trained, tmp_path):
    trained("decode", "--method", "rs-listener", "--out", tmp_path / "guided.jsonl")
    assert "guided" in trained.error("score", tmp_path / "guided.jsonl", "--listener", "listener")
    trained("decode", "--out", tmp_path / "free.jsonl")
    scores = trained.json("score", tmp_path / "free.jsonl", "--listener", "listener")
    assert "listener:listener" in scores["signature"]


def test_two_files_are_compared(trained, tmp_path):
    for method in ("is", "literal"):
        trained("decode", "--method", method, "--out", tmp_path / method)
    both = trained.json("score", tmp_path / "is", tmp_path / "literal")
    alone = trained.json("score", tmp_path / "literal")["metrics"]["accuracy"]["value"]
    lead = both["comparison"]["accuracy"]
    assert lead["difference"] == pytest.approx(
        both["metrics"]["accuracy"]["value"] - alone, abs=1e-3
    )
    assert 0 < lead["low"] < lead["difference"] < lead["high"]


def test_the_coco_export_loads_and_scores_the_same(trained, tmp_path):
    results, references = tmp_path / "out.json", tmp_path / "out.references.json"
    trained("decode", "--out", results)
    assert len(COCO(references).loadRes(str(results)).anns) == 48
    scores = trained.json("score", results, "--references", references, "--run", tmp_path / "none")
    trained("decode", "--out", own := tmp_path / "own.jsonl")
    expected = trained.json("score", own, "--corpus", references)["metrics"]["cider_d"]
    assert scores["metrics"]["cider_d"]["value"] == expected["value"]
    assert "references:proxy" in scores["signature"]


def test_batch_size_changes_nothing(trained):
    together = trained.lines("decode", "--limit", 9)
    alone = trained.lines("decode", "--limit", 9, "--batch-size", 1, "--force")
    assert [line["caption"] for line in alone] == [line["caption"] for line in together]


def test_an_interrupted_decode_goes_on(trained, monkeypatch):
    monkeypatch.setattr(captioning, "_CHUNK_TRIALS", 20)
    expected = trained.lines("decode")
    decode, sizes = captioner.decode, []

    def interrupted(models, trials, *rest):
        sizes.append(len(trials))
        if len(sizes) == 2:
            raise KeyboardInterrupt
        return decode(models, trials, *rest)

    monkeypatch.setattr(captioner, "decode", interrupted)
    assert trained.invoke("decode", "--force").exit_code == 130
    assert read_jsonl(trained.run / expected[0]["source"] / "captions.jsonl") == expected
    assert trained.lines("decode", "--force") == expected
    assert sizes == [20, 20, 20, 8]


def test_nothing_from_an_old_speaker_passes_as_current(trained, tmp_path):
    trained("sweep-lambda", "--lambda", "0.85")
    trained("decode", "--out", tmp_path / "old.jsonl")
    trained("score", tmp_path / "old.jsonl", "--save-as", "old")
    assert "different batch_size, epochs. Pass --force" in trained.error("train", "--epochs", 1)
    trained("train", "--epochs", 1, "--force")
    assert "out of date: models/attend" in trained.error("score", tmp_path / "old.jsonl")
    assert trained.json("status")["outdated_results"] == ["old"]
    assert scored(trained)["settings"]["lam"] == 0.5


def test_new_features_outdate_what_was_made_from_them(trained, birds):
    assert "reusing 1 finished" in trained("prep-cub", birds, *TINY_ENCODER).stderr
    assert "--force" in trained.error("prep-cub", birds, *TINY_ENCODER, "--crop")
    trained("prep-cub", birds, *TINY_ENCODER, "--crop", "--force")
    assert "pragcap build-justify --config" in trained.error("decode")


def test_the_advised_commands_mend_a_moved_run(trained):
    trained("train", "--name", "small", "--epochs", 1, "--limit", 2, "--seed", 5)
    trained("mine-pairs", "--size", 2, "--speaker", "small")
    run = Run(trained.run)
    kinds = ("trials/justify.val", "models/small", run.all("captions")[0].name, "features")
    for artifact in map(run.find, kinds):
        (artifact.path / min(artifact.manifest.sizes)).write_bytes(b"")
        with pytest.raises(UserError, match="damaged") as error:
            run.trusted(artifact)
        trained(*shlex.split(str(error.value).split("`")[1])[1:])
        remade = run.find(artifact.name)
        assert (remade.key, remade.damage()) == (artifact.key, None)


@pytest.mark.parametrize("file", ["features/000000.h5", "models/attend/best.safetensors"])
def test_a_truncated_file_is_never_read(trained, file):
    (trained.run / file).write_bytes((trained.run / file).read_bytes()[:1000])
    assert "damaged" in trained.error("decode")


def test_a_newer_format_is_refused(trained):
    manifest = trained.run / "data/manifest.json"
    write_json(manifest, read_json(manifest) | {"format": 99})
    assert "Upgrade" in trained.error("status")
    write_json(trained.run / "studies/choice/plan.json", {"format": 99})
    assert "Upgrade pragcap" in trained.error("study", "--port", 0)


def test_two_commands_never_build_the_same_thing_at_once(trained):
    with Run(trained.run).draft(Recipe("models/new", {})):
        assert "Another command" in trained.error("train", "--name", "new")


def test_a_users_file_is_replaced_only_with_force(trained, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "--force" in trained.error("decode", "--out", tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


def test_steps_out_of_order_name_the_next_command(pragcap, birds):
    for command in ("build-justify", "train", "decode", "sweep-lambda"):
        assert "prep-cub" in pragcap.error(command)
    assert "no folder" in pragcap.error("prep-cub", birds / "absent")
    assert not pragcap.run.exists()
    pragcap("prep-cub", birds, *TINY_ENCODER)
    assert "build-justify" in pragcap.error("decode")
    assert pragcap.json("status")["next"] == "pragcap build-justify"
    pragcap("build-justify")
    assert "`pragcap train`" in pragcap.error("sweep-lambda")
    pragcap("train", "--epochs", 1, "--limit", 2, "--no-class")
    assert "--no-class" in pragcap.error("decode", "--method", "is")
    assert "train --model blind" in pragcap.error("decode", "--method", "rs")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("decode --lambda 1.5", "--lambda must be between 0 and 1"),
        ("decode --lambda nan", "--lambda must be between 0 and 1"),
        ("sweep-lambda --lambda 0.5,-1", "--lambda must be between 0 and 1"),
        ("decode --beam 1000000", "--beam must be"),
        ("decode --method best", "literal, is"),
        ("train --name ../elsewhere", "--name"),
        ("train --device tpu", "--device"),
        pytest.param(
            "decode --device cuda",
            "no such GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_bad_options_get_one_message(pragcap, arguments, message):
    assert message in pragcap.error(*arguments.split())


def test_help_and_status_do_not_import_torch(finished_run):
    calls = [["--help"], *([name, "--help"] for name in COMMANDS)]
    calls.append(["status", "--run", str(finished_run.run)])
    script = (
        "import json, sys; from pragcli.cli import app\n"
        "for call in json.loads(sys.argv[1]): app(call, standalone_mode=False)\n"
        "sys.exit('torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, json.dumps(calls)], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(b"Example:") == len(COMMANDS)
