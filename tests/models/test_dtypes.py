"""The choice of a floating-point type, what a run records of it, and how weights are loaded."""

import gc
import json
import shutil
import weakref
from functools import partial

import huggingface_hub
import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

import pragcli
from pragcli.core import devices
from pragcli.core.errors import UserError
from pragcli.models.hub import HubModel
from pragcli.run.directory import Run
from pragcli.trials.neighbours import nearest

CPU, CUDA = torch.device("cpu"), torch.device("cuda")


@pytest.fixture(autouse=True)
def auto_is_free(monkeypatch):
    monkeypatch.delenv("PRAGCAP_DTYPE", raising=False)
    devices._warn_of_emulation.cache_clear()


@pytest.fixture
def processor_has(monkeypatch):
    def simulate(*flags):
        capabilities = dict.fromkeys(flags, True)
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities, raising=False)
        monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)

    return simulate


@pytest.fixture
def loads(monkeypatch):
    """Each network that is asked for, as its folder's name and its type."""
    asked, network = [], HubModel.network

    def record(hub, kind, device, dtype=torch.float32):
        asked.append((hub.name.rpartition("/")[2], dtype))
        return network(hub, kind, device, dtype)

    monkeypatch.setattr(HubModel, "network", record)
    return asked


def stored_types(pragcap, kind):
    return [artifact.options.get("dtype") for artifact in Run(pragcap.run).all(kind)]


def edited(tiny, name, folder, change):
    shutil.copytree(tiny / name, folder)
    weights = load_file(folder / "model.safetensors")
    save_file(change(weights), folder / "model.safetensors", {"format": "pt"})
    return HubModel(str(folder))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["avx2"], torch.float32),
        (["avx512_f", "avx512_fp16"], torch.float32),
        (["avx512_bf16"], torch.bfloat16),
        (["bf16", "fp16_arith"], torch.bfloat16),
    ],
)
def test_auto_on_a_cpu(processor_has, flags, expected):
    processor_has(*flags)
    assert devices.resolve_dtype("auto", CPU) == expected


@pytest.mark.parametrize(
    ("capability", "expected"),
    [((6, 0), torch.float32), ((7, 5), torch.float32), ((8, 0), torch.bfloat16)],
)
def test_auto_on_a_gpu(monkeypatch, capability, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert devices.resolve_dtype("auto", CUDA) == expected


@pytest.mark.parametrize(("flags", "expected"), [([], torch.float32), (["bf16"], torch.bfloat16)])
def test_auto_on_a_mac(processor_has, monkeypatch, flags, expected):
    processor_has(*flags)
    monkeypatch.setattr(torch.backends.mps, "is_macos_or_newer", lambda *version: True)
    assert devices.resolve_dtype("auto", torch.device("mps")) == expected


def test_the_environment_sets_the_type_unless_it_is_given(pragcap, monkeypatch):
    monkeypatch.setenv("PRAGCAP_DTYPE", "float16")
    shown = partial(pragcap, "describe", "photo.jpg", "--show-config")
    assert 'dtype = "float16"' in shown().stdout
    assert 'dtype = "float32"' in shown("--dtype", "Float32").stdout
    monkeypatch.setenv("PRAGCAP_DTYPE", "half")
    assert "must be one of" in pragcap.error("describe", "photo.jpg")


def test_an_emulated_type_is_warned_of_once(processor_has, monkeypatch):
    warnings = []
    monkeypatch.setattr(devices.log, "warning", lambda text, *parts: warnings.append(text % parts))
    processor_has("avx512_bf16")
    for name in ("auto", "float32", "bfloat16", "float16", "float16"):
        devices.resolve_dtype(name, CPU)
    [warning] = warnings
    assert "only emulates float16" in warning


def test_distances_are_float32_under_autocast():
    table = torch.randn(40, 64, generator=torch.Generator().manual_seed(0)) + 3
    ids = list(map(str, range(len(table))))

    def neighbours():
        return nearest(ids, ids, lambda block: table[list(map(int, block))], 2)

    with devices.precision(CPU, mixed=True):
        found = neighbours()
    assert found == neighbours()


def test_captions_are_reused_only_in_their_own_type(photo_run, tiny, processor_has):
    decode = ("decode", "--method", "literal", "--limit", 2, "--max-length", 3)
    decode += ("--speaker", tiny / "llava")
    processor_has("avx512_bf16")
    photo_run(*decode, "--dtype", "float32")
    assert "reusing" not in photo_run(*decode).stderr
    assert "reusing 1" in photo_run(*decode, "--dtype", "bfloat16").stderr
    assert stored_types(photo_run, "captions") == ["float32", "bfloat16"]


def test_a_trained_speakers_captions_are_float32(photo_run):
    photo_run("decode", "--method", "literal", "--limit", 2, "--dtype", "bfloat16")
    assert stored_types(photo_run, "captions") == ["float32"]


@pytest.mark.parametrize("first", [[], ["avx512_bf16"]], ids=["float32", "bfloat16"])
def test_trials_made_by_a_speaker_survive_another_processor(photo_run, tiny, processor_has, first):
    speaker = ("--speaker", tiny / "llava")
    commands = [("mine-pairs", "--size", 2), ("build-issues", "--question", "red bird")]
    made = []
    for flags in (first, [] if first else ["avx512_bf16"]):
        processor_has(*flags)
        for command in commands:
            photo_run(*command, *speaker)
        made.append([a.manifest for k in ("captions", "trials") for a in Run(photo_run.run).all(k)])
    assert made[0] == made[1]
    expected = "bfloat16" if first else "float32"
    assert stored_types(photo_run, "captions") == [expected]
    assert stored_types(photo_run, "trials")[-1] == expected


def test_a_guide_has_the_runs_type_and_a_judge_has_float32(photo_run, tiny, loads):
    photo_run("mine-pairs", "--size", 2, "--split", "val")
    photo_run(
        *("sweep-lambda", "--method", "rs-listener", "--trials", "easy", "--lambda", 0.5),
        *("--reranker", tiny / "clip", "--listener", tiny / "siglip", "--dtype", "bfloat16"),
    )
    assert loads == [("clip", torch.bfloat16), ("siglip", torch.float32)]
    assert stored_types(photo_run, "captions")[-1] == "bfloat16"


def test_weights_are_shared_while_they_are_in_use(tiny, tmp_path):
    folder = shutil.copytree(tiny / "bert", tmp_path / "own")
    (folder / "README.md").write_text(str(tmp_path))  # no other test holds this model
    first = HubModel(str(folder)).network("AutoModel", CPU)
    assert HubModel(str(folder)).network("AutoModel", CPU) is first
    assert HubModel(str(folder)).network("AutoModel", CPU, torch.bfloat16).dtype == torch.bfloat16
    assert (first.dtype, first.training) == (torch.float32, False)
    watched = weakref.ref(first)
    del first
    gc.collect()
    assert watched() is None


def test_missing_and_misshapen_tensors_are_refused(tiny, tmp_path):
    key = "encoder.layer.1.output.dense.weight"
    lacking = edited(
        tiny, "bert", tmp_path / "a", lambda w: {k: v for k, v in w.items() if k != key}
    )
    with pytest.raises(UserError, match=f"lacks 1 of the tensors of a BertModel: {key}"):
        lacking.network("AutoModel", CPU)
    misshapen = edited(tiny, "bert", tmp_path / "b", lambda w: w | {key: torch.zeros(2, 2)})
    with pytest.raises(UserError, match=f"wrong shape .* {key}"):
        misshapen.network("AutoModel", CPU)


def test_an_encoder_needs_no_pooler(tiny, tmp_path):
    hub = edited(
        tiny, "bert", tmp_path / "a", lambda w: {k: v for k, v in w.items() if "pooler" not in k}
    )
    whole = HubModel(str(tiny / "bert")).network("AutoModel", CPU)
    tokens = torch.tensor([[2, 6, 3]])
    assert torch.equal(hub.network("AutoModel", CPU)(tokens)[0], whole(tokens)[0])


def test_a_model_too_large_for_one_gpu_is_spread(tiny, monkeypatch):
    places, load = [], hf.AutoModel.from_pretrained

    def on_small_gpus(name, device_map, **options):
        places.append(device_map)
        if device_map != "auto":
            raise torch.OutOfMemoryError
        return load(name, **options)

    monkeypatch.setattr(hf.AutoModel, "from_pretrained", on_small_gpus)
    hub, second = HubModel(str(tiny / "bert")), torch.device("cuda:1")
    hub.network("AutoModel", CUDA)
    with pytest.raises(UserError, match="does not fit in the memory of cuda:1"):
        hub.network("AutoModel", second)
    assert places == [CUDA, "auto", second]


def test_a_quantised_checkpoint_names_the_package_it_needs(tiny, tmp_path):
    if hf.utils.is_bitsandbytes_available():
        pytest.skip("bitsandbytes is installed")
    folder = shutil.copytree(tiny / "bert", tmp_path / "quantised")
    config = json.loads((folder / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "bitsandbytes", "load_in_4bit": True}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match=r"needs another package: .*bitsandbytes"):
        HubModel(str(folder)).network("AutoModel", CPU)


def test_a_revision_decides_the_identity_and_every_file(monkeypatch):
    commits, asked = {None: "a" * 40, "v1": "b" * 40}, []
    monkeypatch.setattr(
        huggingface_hub,
        "hf_hub_download",
        lambda name, file, revision: f"snapshots/{commits[revision]}/{file}",
    )
    monkeypatch.setattr(
        hf.AutoTokenizer, "from_pretrained", lambda name, **options: asked.append(options)
    )
    assert HubModel("owner/name").identity == "a" * 16
    pinned = HubModel("owner/name", revision="v1")
    assert pinned.identity == "b" * 16
    pinned.load("AutoTokenizer")
    assert asked[0]["revision"] == "v1"
    with pytest.raises(UserError, match="can't be loaded at `revision` v2"):
        HubModel("owner/name", revision="v2").identity  # noqa: B018


def test_a_folder_takes_no_revision(pragcap, tiny, bird_photos):
    describe = ("describe", *bird_photos[:2], "--speaker", tiny / "blip")
    assert "is a folder" in pragcap.error(*describe, "--revision", "main")


def test_a_question_loads_the_speakers_weights_once(pragcap, tiny, bird_photos, monkeypatch):
    placed, calls = HubModel._placed, []
    monkeypatch.setattr(HubModel, "_placed", lambda *given: calls.append(1) or placed(*given))
    monkeypatch.setattr("pragcli.models.hub._networks_in_use", weakref.WeakValueDictionary())
    speaker = ("--speaker", tiny / "llava", "--max-length", 3)
    pragcap("describe", *bird_photos[:3], *speaker, "--question", "red bird")
    assert len(calls) == 1


def test_describe_resumes_in_another_type(tiny, bird_photos, tmp_path):
    def interrupt(description):
        raise KeyboardInterrupt

    options = {"speaker": tiny / "llava", "every": True, "batch_size": 1, "max_length": 3}
    describe = partial(pragcli.describe, bird_photos[:2], out=tmp_path / "out.csv", **options)
    with pytest.raises(KeyboardInterrupt):
        describe(dtype="bfloat16", on_each=interrupt)
    resumed = []
    assert len(describe(dtype="float32", on_each=resumed.append)) == 2 and len(resumed) == 1
