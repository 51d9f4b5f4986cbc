import math

import pytest
import torch

from pragcli.core.files import read_jsonl
from pragcli.core.records import Context, Trial
from pragcli.core.text import END
from pragcli.decoding.decoder import DecodingModels, decode
from pragcli.decoding.settings import Settings
from pragcli.models.checkpoints import ModelConfig, load_checkpoint
from pragcli.models.inputs import InputReader, padded
from pragcli.models.speakers.attend import ATTEND, AttendNet
from pragcli.models.speakers.recurrent import RecurrentSpeaker
from pragcli.models.speakers.show_tell import ShowTellNet
from pragcli.training import loop

CPU = torch.device("cpu")


def random_speaker(net, reads, classes):
    torch.manual_seed(0)
    sizes = {"channels": 6, "embedding": 8, "hidden": 10, "attention": 4, "reminded": True}
    config = ModelConfig(
        model="", symbols=tuple("0123abcde"), classes=classes, reads=reads, **sizes
    )
    features = torch.randn(3, 5, 6) if reads == "grid" else torch.randn(3, 6)
    read = (lambda ids: features[[int(id_) for id_ in ids]]) if reads else None
    return RecurrentSpeaker(net(config).eval(), InputReader(read, classes, CPU))


@pytest.mark.parametrize(
    ("net", "reads", "classes"),
    [
        (AttendNet, "grid", ("x", "y")),
        (AttendNet, "grid", ()),
        (AttendNet, None, ("x", "y")),
        (ShowTellNet, "pooled", ()),
    ],
)
def test_a_searched_score_equals_a_full_pass(net, reads, classes):
    speaker = random_speaker(net, reads, classes)
    contexts = [Context("0", "x"), Context("0", "y"), Context("1", "y"), Context("2", "x")]
    trials = [
        Trial(id=str(n), target=contexts[n], distractors=(contexts[n - 1], contexts[n - 2]))
        for n in range(4)
    ]
    [captions] = decode(
        DecodingModels(speaker), trials, [Settings("is", lam=0.2, beam=3, max_length=6)]
    )
    for trial, caption in zip(trials, captions, strict=True):
        tokens = padded([caption.tokens] * 3, CPU)
        e, *d = speaker.net.likelihoods(speaker.inputs(trial.candidates), tokens).tolist()
        expected = e - 0.8 * math.log(sum(map(math.exp, d)) / 2)
        assert caption.score == pytest.approx(expected, abs=1e-4)


def test_padding_does_not_count():
    speaker = random_speaker(AttendNet, "grid", ())
    inputs = speaker.inputs([Context("0"), Context("0")])
    even = speaker.net.likelihoods(inputs, padded([[4, END], [5, END]], CPU))
    ragged = speaker.net.likelihoods(inputs, padded([[4, END], [5, 6, 7, END]], CPU))
    assert ragged[0].item() == pytest.approx(even[0].item())


def test_the_paper_preset_follows_appendix_4(trained):
    schedule = loop.Schedule(**ATTEND.schedule_for("paper"))
    assert schedule.factor(4.9) == 1 > schedule.factor(5)
    trained("train", "--name", "large", "--preset", "paper", "--epochs", 1, "--limit", 1)
    config, _ = load_checkpoint(trained.run / "models/large/best.safetensors")
    assert (config.embedding, config.hidden) == (512, 1800)
    last = torch.load(trained.run / "models/large/last.pt", weights_only=True)
    assert last["optimizer"]["param_groups"][0]["lr"] == 0.001
    assert "square_avg" in last["optimizer"]["state"][0]


def test_an_interrupted_training_resumes_to_the_same_weights(trained, monkeypatch):
    options = ("train", "--epochs", 2, "--limit", 8, "--batch-size", 16)
    trained(*options, "--name", "whole")
    take_step, steps = loop.take_step, []

    def interrupted(*arguments):
        steps.append(None)
        if len(steps) == 8:
            raise KeyboardInterrupt
        return take_step(*arguments)

    monkeypatch.setattr(loop, "take_step", interrupted)
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_SAVES", -1)
    assert trained.invoke(*options, "--name", "resumed").exit_code == 130
    assert trained.json("status")["unfinished"] == ["models/resumed"]
    assert "Resuming in epoch 2, after 2 batches" in trained(*options, "--name", "resumed").stderr
    assert len(steps) == 11
    for file in ("best.safetensors", "history.jsonl"):
        whole, resumed = (trained.run / "models" / name / file for name in ("whole", "resumed"))
        assert whole.read_bytes() == resumed.read_bytes()


def test_the_last_epoch_within_a_standard_error_of_the_best_is_kept(tmp_path):
    model, figures, saved = torch.nn.Linear(1, 1), iter([3.0, 2.8, 2.4]), []
    task = loop.Task(
        model=model,
        examples=[loop.Example(Context("0"), [END])],
        losses=[lambda batch: model.weight.sum()] * 3,
        validate=lambda: {"value": next(figures), "sem": 0.5},
        measure="",
        save_best=lambda: saved.append(model.weight.item()),
    )
    loop.fit(task, loop.Schedule("adam", 0.1, 1, 3, 1, None), tmp_path)
    assert len(saved) == 2
    assert saved[-1] - model.weight.item() == pytest.approx(0.1)


def test_the_models_learn(finished_run):
    for name in ("attend", "blind"):
        history = read_jsonl(finished_run.run / "models" / name / "history.jsonl")
        assert history[-1]["loss"] < history[0]["loss"] / 2
    assert read_jsonl(finished_run.run / "models/listener/history.jsonl")[-1]["val"] > 80
