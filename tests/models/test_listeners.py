"""Pretrained listeners get what their models were trained on, and score in float32."""

import runpy
import shutil
import sys
from pathlib import Path

import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file
from torch.nn.functional import layer_norm, normalize

import pragcli
from pragcli.core.devices import precision
from pragcli.core.errors import UserError
from pragcli.core.files import read_json, write_json
from pragcli.core.records import Context
from pragcli.models.encoding_cache import EncodingCache
from pragcli.models.hub import HubModel
from pragcli.models.listeners.image_text import ImageTextListener
from pragcli.models.listeners.text_text import TextListener
from pragcli.photos.opening import Photo, open_photo
from pragcli.run.cache import Cache
from tests import tiny_models

CPU = torch.device("cpu")
SENTENCES = ["a red bird", "the small dog on the grass"]


def image_listener(folder, cache, dtype=torch.float32):
    encodings = EncodingCache(Cache(cache), CPU, dtype)
    return ImageTextListener(HubModel(str(folder)), lambda c: Photo(Path(c.item)), encodings)


def text_scores(folder, sentence, sources, dtype=torch.float32):
    listen = TextListener(HubModel(str(folder)), lambda context: context.item, CPU, dtype)
    return torch.tensor(listen([sentence], [list(map(Context, sources))])[0])


def sentence_encoder(tiny, folder, pooling, *modules):
    shutil.copytree(tiny / "bert", folder)
    listed = [("Transformer", ""), ("Pooling", "1_Pooling"), *modules]
    write_json(
        folder / "modules.json",
        [
            {"name": kind, "type": f"sentence_transformers.models.{kind}", "path": path}
            for kind, path in listed
        ],
    )
    write_json(folder / "1_Pooling/config.json", {"word_embedding_dimension": 16} | pooling)
    return folder


@torch.no_grad()
def token_states(folder, text):
    inputs = hf.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    return hf.AutoModel.from_pretrained(folder)(**inputs)[0][0]


def cosines(vectors):
    unit = normalize(torch.stack(vectors))
    return unit @ unit[0]


@pytest.fixture
def contexts(bird_photos):
    return [Context(str(photo)) for photo in bird_photos[:3]]


@pytest.mark.parametrize("family", ["clip", "siglip"])
@pytest.mark.parametrize(
    ("dtype", "mixed"), [(torch.float32, False), (torch.float32, True), (torch.bfloat16, False)]
)
def test_scores_are_float32_cosines(tiny, tmp_path, contexts, family, dtype, mixed):
    listener = image_listener(tiny / family, tmp_path, dtype)
    with precision(CPU, mixed):
        scores = torch.tensor(listener(SENTENCES, [contexts] * 2))
        photos, texts = listener.photo_vectors(contexts), listener.text_vectors(SENTENCES)
    torch.testing.assert_close(torch.cat([photos, texts]).norm(dim=1), torch.ones(5))
    scale = load_file(tiny / family / "model.safetensors")["logit_scale"].to(dtype).float().exp()
    torch.testing.assert_close(scores, scale * texts @ photos.T)
    assert listener([], []) == []


def test_siglip_reads_lower_case(tiny, tmp_path):
    listener = image_listener(tiny / "siglip", tmp_path)
    title, lower, other = listener.text_vectors(["A Red Bird", *SENTENCES])
    assert torch.equal(title, lower) and not torch.allclose(lower, other)


def test_only_siglip_2_has_a_new_identity(tiny, tmp_path):
    folder = shutil.copytree(tiny / "siglip", tmp_path / "siglip2")
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": "GemmaTokenizer"})
    first, second = HubModel(str(tiny / "siglip")), HubModel(str(folder))
    assert ImageTextListener.identity(first) == first.identity
    assert ImageTextListener.identity(second) != second.identity


def test_naflex_gives_its_own_logits_whichever_side_its_tokenizer_pads(tmp_path, contexts):
    torch.manual_seed(0)
    vision = tiny_models.LAYERS | {"patch_size": 8, "num_patches": 16}
    config = hf.Siglip2Config(text_config=tiny_models.text_config(), vision_config=vision)
    model = hf.Siglip2Model(config).eval()
    images = hf.Siglip2ImageProcessor(patch_size=8, max_num_patches=20)
    for part in (model, images, tiny_models.tokenizer(padding_side="left")):
        part.save_pretrained(tmp_path / "naflex")
    scores = image_listener(tmp_path / "naflex", tmp_path)(SENTENCES, [contexts] * 2)
    pixels = images([open_photo(Path(c.item)) for c in contexts], return_tensors="pt")
    tokenizer = hf.AutoTokenizer.from_pretrained(tmp_path / "naflex")
    ids = tokenizer(SENTENCES, padding="max_length", max_length=64, padding_side="right").input_ids
    expected = model(input_ids=torch.tensor(ids), **pixels).logits_per_text
    torch.testing.assert_close(torch.tensor(scores).log_softmax(1), expected.log_softmax(1))


@pytest.mark.parametrize(
    "key", ["text_projection.weight", "visual_projection.weight", "logit_scale"]
)
def test_nan_from_an_image_text_model_is_an_error(pragcap, tiny, tmp_path, bird_photos, key):
    file = shutil.copytree(tiny / "clip", tmp_path / "broken") / "model.safetensors"
    weights = load_file(tiny / "clip/model.safetensors")
    save_file(weights | {key: weights[key] * torch.nan}, file, {"format": "pt"})
    assert "NaN" in pragcap.error("pick", "a bird", *bird_photos[:2], "--listener", file.parent)


def test_a_missing_library_gives_the_install_command(tiny, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(UserError, match=r'pip install "\.\[text\]"'):
        text_scores(tiny / "bert", "a bird", SENTENCES)


def test_nan_from_a_sentence_encoder_is_an_error(tiny, tmp_path):
    file = shutil.copytree(tiny / "bert", tmp_path / "broken") / "model.safetensors"
    weights = load_file(tiny / "bert/model.safetensors")
    save_file({key: w * torch.nan for key, w in weights.items()}, file, {"format": "pt"})
    with pytest.raises(UserError, match="NaN"):
        text_scores(file.parent, "a bird", SENTENCES)


@pytest.mark.parametrize(
    ("stated", "pool"),
    [
        ({"pooling_mode_mean_tokens": True}, lambda states: states.mean(dim=0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda s: s[0]),
        ({"pooling_mode_max_tokens": True}, lambda states: states.amax(dim=0)),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
        ({"pooling_mode": "weightedmean"}, lambda s: torch.arange(1.0, len(s) + 1) @ s),
        (
            {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": True},
            lambda states: torch.cat([states[0], states.mean(dim=0)]),
        ),
    ],
    ids=["mean", "cls", "max", "last", "weighted", "two"],
)
def test_a_sentence_encoder_pools_as_its_files_say(tiny, tmp_path, stated, pool):
    folder = sentence_encoder(tiny, tmp_path / "encoder", stated)
    expected = 20 * cosines([pool(token_states(folder, text)) for text in SENTENCES])
    torch.testing.assert_close(text_scores(folder, SENTENCES[0], SENTENCES), expected)


def test_another_pooling_is_another_listener(tiny, tmp_path):
    modes = {"first": "mean", "moved": "mean", "other": "max"}
    first, moved, other = (
        TextListener.identity(
            HubModel(str(sentence_encoder(tiny, tmp_path / name, {"pooling_mode": mode})))
        )
        for name, mode in modes.items()
    )
    assert first == moved != other


def test_a_sentence_encoders_layer_norm_is_used(tiny, tmp_path):
    folder = sentence_encoder(tiny, tmp_path / "a", {"pooling_mode": "max"}, ("LayerNorm", "2"))
    write_json(folder / "2/config.json", {"dimension": 16})
    weight, bias = torch.arange(16.0), torch.ones(16)
    save_file({"norm.weight": weight, "norm.bias": bias}, folder / "2/model.safetensors")
    pooled = [token_states(folder, text).amax(dim=0) for text in SENTENCES]
    expected = 20 * cosines([layer_norm(each, [16], weight, bias) for each in pooled])
    torch.testing.assert_close(text_scores(folder, SENTENCES[0], SENTENCES), expected)


def test_an_unknown_module_is_refused(tiny, tmp_path):
    folder = sentence_encoder(tiny, tmp_path / "a", {"pooling_mode": "mean"}, ("Unheard", "2"))
    with pytest.raises(UserError, match="Unheard"):
        text_scores(folder, "a", ["a"])


def test_the_optional_libraries_are_imported_only_when_needed(monkeypatch):
    for name in ("openai", "sentence_transformers"):
        monkeypatch.setitem(sys.modules, name, None)
    for module in ("hub", "listeners/text_text", "listening", "loading", "speakers/served/address"):
        assert runpy.run_path(str(Path(pragcli.__file__).parent / f"models/{module}.py"))


@pytest.mark.parametrize("family", ["clip", "siglip"])
def test_the_end_of_a_long_caption_counts(tiny, tmp_path, family):
    listener, opening = image_listener(tiny / family, tmp_path), "a red bird " * 30
    bird, dog = listener.text_vectors([opening + "a bird", opening + "a dog"])
    assert not torch.allclose(bird, dog)


def test_a_sentence_encoders_dense_layer_case_and_prompt_are_used(tiny, tmp_path):
    folder = sentence_encoder(tiny, tmp_path / "a", {"pooling_mode": "cls"}, ("Dense", "2_Dense"))
    sizes = {"in_features": 16, "out_features": 4, "bias": False}
    activation = {"activation_function": "torch.nn.modules.activation.Tanh"}
    write_json(folder / "2_Dense/config.json", sizes | activation)
    write_json(folder / "sentence_bert_config.json", {"do_lower_case": True})
    prompts = {"prompts": {"own": "photo of "}, "default_prompt_name": "own"}
    write_json(folder / "config_sentence_transformers.json", prompts)
    with pytest.raises(UserError, match="can't be loaded"):
        text_scores(folder, "a", ["a"])
    weight = torch.randn(4, 16, generator=torch.Generator().manual_seed(0)) / 4
    save_file({"linear.weight": weight}, folder / "2_Dense/model.safetensors")
    firsts = [token_states(folder, f"photo of {text}")[0] for text in SENTENCES]
    expected = 20 * cosines([(weight @ first).tanh() for first in firsts])
    torch.testing.assert_close(text_scores(folder, SENTENCES[0].upper(), SENTENCES), expected)
    write_json(tmp_path / "stored", identity := TextListener.identity(HubModel(str(folder))))
    assert read_json(tmp_path / "stored") == identity


def test_e5_has_its_prefix_in_every_window(tiny, tmp_path):
    folder = sentence_encoder(tiny, tmp_path / "e5-small-v2", {"pooling_mode": "mean"})
    window = "red bird " * 50
    texts = ["a dog", window, ""]
    short, long, empty = 100 * cosines([token_states(folder, f"query: {t}").mean(0) for t in texts])
    scores = text_scores(folder, "a dog", ["a dog", window * 2, ""])
    torch.testing.assert_close(scores, torch.stack([short, long, empty]), atol=1e-3, rtol=0)


def test_a_sentence_encoder_in_bfloat16_scores_in_float32(tiny):
    with precision(CPU, mixed=True):
        scores = text_scores(tiny / "bert", SENTENCES[0], SENTENCES, torch.bfloat16)
    assert scores[0].item() == pytest.approx(20, abs=1e-4)
    assert scores[1] != scores[1].bfloat16()
