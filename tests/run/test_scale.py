"""Several processes, and what the GPU path needs that can be shown without one."""

import os
import shutil
import socket
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
import torch

from pragcli.captioning import run_captioner as captioning
from pragcli.core.files import read_jsonl
from pragcli.core.records import Context
from pragcli.core.workers import WorkerGroup
from pragcli.datasets import photo_features
from pragcli.decoding.beam import Beam
from pragcli.decoding.decoder import DecodingModels, decode
from pragcli.decoding.frontier import Frontier
from pragcli.decoding.objective import Objective
from pragcli.decoding.rollouts import Sampler
from pragcli.decoding.search import LogitFilters
from pragcli.decoding.settings import Settings
from pragcli.items.workspace import Workspace
from pragcli.models.checkpoints import load_checkpoint
from pragcli.models.inputs import InputReader
from pragcli.models.speakers.attend import AttendNet
from pragcli.models.speakers.recurrent import RecurrentSpeaker
from pragcli.training import loop
from tests.conftest import TINY_ENCODER
from tests.decoding.table_speakers import GAMES, TableSpeaker
from tests.training.test_training import random_speaker

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


def torchrun(pragcap, *arguments, nodes=1):
    """Two real workers on loopback: on one node, or one each on two."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1"]
    launcher += [f"--master-port={port}", f"--nnodes={nodes}", f"--nproc-per-node={2 // nodes}"]
    environment = os.environ | {"PRAGCAP_RUN": str(pragcap.run), "OMP_NUM_THREADS": "1"}
    if Path("/sys/class/net/lo").exists():
        environment["GLOO_SOCKET_IFNAME"] = "lo"
    started = [
        subprocess.Popen(
            [*launcher, f"--node-rank={node}", "-m", "--", "pragcli", *map(str, arguments)],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for node in range(nodes)
    ]
    outputs = [process.communicate(timeout=300) for process in started]
    assert [process.returncode for process in started] == [0] * nodes, outputs
    return "".join(out for out, _ in outputs), "".join(messages for _, messages in outputs)


def test_two_nodes_finish_what_three_shards_began(trained, tmp_path):
    trained("build-issues", "--size", 300, "--side", 2)
    options = ("decode", "--trials", "issues", "--split", "test", "--method", "issue")
    expected = trained.copy(tmp_path / "alone")(*options, "--json").stdout
    assert "1 of 2 chunks" in trained(*options, "--shard", "0/3").stderr
    assert torchrun(trained, *options, "--json", nodes=2)[0] == expected


def test_a_barrier_leaves_gloo_no_tensor_to_free(monkeypatch):
    """Freeing one there can deadlock a worker at its exit, in PyTorch 2.6."""
    sent = []
    monkeypatch.setattr("torch.distributed.all_reduce", lambda x: sent.append(weakref.ref(x)))
    WorkerGroup(0, 2, connected=True).wait()
    assert [reference() is not None for reference in sent] == [True]


def test_two_workers_resume_one_and_train_as_it_would(trained, monkeypatch):
    # 40 captions in batches of 13 leave a last batch of one, in which a worker has no share.
    options = ("train", "--epochs", 2, "--limit", 4, "--batch-size", 13, "--learning-rate", 1e-3)
    trained(*options, "--name", "one")
    save = loop._save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_save", save_and_stop)
    assert trained.invoke(*options, "--name", "two").exit_code == 130
    assert "Resuming in epoch 2" in torchrun(trained, *options, "--name", "two")[1]
    one, two = (trained.run / "models" / name for name in ("one", "two"))
    losses = [[epoch["loss"] for epoch in read_jsonl(m / "history.jsonl")] for m in (one, two)]
    assert losses[1] == pytest.approx(losses[0], rel=1e-5)
    weights = [torch.load(model / "last.pt", weights_only=True)["model"] for model in (one, two)]
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)


def test_two_workers_describe_a_folder_as_one_would(photo_run, bird_photos, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for photo in bird_photos[:5]:
        shutil.copy(photo, folder)
    options = ("describe", folder, "--speaker", "show-tell", "--method", "is", "--json", "--out")
    expected = photo_run(*options, tmp_path / "one.csv").stdout
    assert len(expected.splitlines()) == 5
    assert torchrun(photo_run, *options, tmp_path / "two.csv")[0] == expected
    assert (tmp_path / "two.csv").read_bytes() == (tmp_path / "one.csv").read_bytes()


def test_shards_in_any_order_give_the_same_features_and_sweep(pragcap, trained, birds, monkeypatch):
    monkeypatch.setattr(photo_features, "CHUNK_PHOTOS", 40)
    monkeypatch.setattr(captioning, "_CHUNK_TRIALS", 5)
    for shard in ("2/3", "0/3", "1/3"):
        assert not (pragcap.run / "data").exists()
        pragcap("prep-cub", birds, *TINY_ENCODER, "--shard", shard)
    spaces = [Workspace(run.run) for run in (pragcap, trained)]
    sharded, whole = (space.read("grid", list(space.items)) for space in spaces)
    assert (sharded == whole).all()

    sweep = ("sweep-lambda", "--method", "is,rs", "--lambda", "0.3,0.8")
    assert trained(*sweep, "--shard", "1/2").stdout == ""
    merged = trained.json(*sweep, "--shard", "0/2")
    assert merged == trained.json(*sweep, "--force")
    assert "--shard must be" in trained.error(*sweep, "--shard", "2/2")


@pytest.mark.parametrize("method", ["is", "bounded-is", "rsa", "issue", "rs"])
def test_a_decoding_step_never_reads_from_the_device(method, meta):
    real = random_speaker(AttendNet, "grid", ("x", "y"))
    speaker = RecurrentSpeaker(real.net.to(meta), InputReader(real.inputs.read, ("x", "y"), meta))
    frontier = Frontier.start([(speaker, [[Context(item, "x") for item in "012"]] * 2)])
    filters = LogitFilters(speaker, frontier, max_length=4, cut=0.1, no_repeat=2)
    objective = Objective(Settings(method))
    policy = (
        Sampler(frontier, filters, 3, [0, 1])
        if method == "rs"
        else Beam(frontier, objective, filters, 3)
    )
    for _ in range(4):
        frontier = frontier.follow(policy.choose(frontier))
    assert frontier.tokens.shape == (2, 3, 4)


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError("CUDA out of memory"), RuntimeError("MPS backend out of memory")],
)
def test_a_batch_that_does_not_fit_is_halved_unless_the_user_chose_it(monkeypatch, error):
    speaker, grid = TableSpeaker(), [Settings("literal", beam=2)]
    expected, start = decode(DecodingModels(speaker), GAMES, grid), speaker.start

    def cramped(contexts):
        if len(contexts) > 2:
            raise error
        return start(contexts)

    monkeypatch.setattr(speaker, "start", cramped)
    assert decode(DecodingModels(speaker), GAMES, grid) == expected
    with pytest.raises(type(error)):
        decode(DecodingModels(speaker), GAMES, grid, batch_size=3)


def test_running_out_of_memory_names_the_option(trained, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(loop, "take_step", full)
    assert "--batch-size" in trained.error("train", "--name", "large")


def test_mixed_precision_stays_close_and_is_kept_apart(trained, tiny, bird_photos):
    options = ("decode", "--method", "literal", "--limit", 4, "--beam", 1)
    full, mixed = trained.lines(*options), trained.lines(*options, "--mixed-precision")
    assert full[0]["source"] != mixed[0]["source"]
    # A near tie between two words may fall the other way.
    alike = [(a, b) for a, b in zip(full, mixed, strict=True) if a["caption"] == b["caption"]]
    assert len(alike) >= 3
    scores = [[line["score"] for line in lines] for lines in zip(*alike, strict=True)]
    assert scores[0] != scores[1]
    assert scores[0] == pytest.approx(scores[1], abs=0.3)
    trained("train", "--name", "mixed", "--epochs", 1, "--limit", 2, "--mixed-precision")
    trained("train", "--model", "show-tell", "--epochs", 1, "--limit", 2, "--mixed-precision")
    trained("describe", *bird_photos[:2], "--speaker", tiny / "llava", "--mixed-precision")


@needs_cuda
@pytest.mark.parametrize("method", ["literal", "is", "semi-blind-is", "rs-listener", "rsa"])
def test_cuda_decodes_as_the_cpu_does(trained, method):
    expected = trained.lines("decode", "--method", method)
    found = trained.lines("decode", "--method", method, "--device", "cuda", "--force")
    assert sum(a["caption"] != b["caption"] for a, b in zip(found, expected, strict=True)) <= 1


@needs_cuda
@pytest.mark.parametrize("precision", [(), ("--mixed-precision",)])
def test_cuda_prepares_trains_and_describes(pragcap, birds, tiny, bird_photos, precision):
    on_gpu = ("--device", "cuda", *precision)
    pragcap("prep-cub", birds, *TINY_ENCODER, *on_gpu)
    pragcap("train", "--epochs", 3, "--batch-size", 24, *on_gpu)
    history = read_jsonl(pragcap.run / "models/attend/history.jsonl")
    assert history[-1]["loss"] < history[0]["loss"] / 2
    _, weights = load_checkpoint(pragcap.run / "models/attend/best.safetensors")
    assert all(tensor.isfinite().all() for tensor in weights.values())
    for family in ("llava", "blip"):
        assert pragcap.lines("describe", *bird_photos[:2], "--speaker", tiny / family, *on_gpu)
