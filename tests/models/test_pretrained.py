import json
import shutil
from pathlib import Path

import huggingface_hub
import pytest
import torch
import transformers as hf

from pragcli.core.errors import UserError
from pragcli.core.records import Context, Trial
from pragcli.decoding.decoder import DecodingModels, decode
from pragcli.decoding.settings import Settings
from pragcli.models.encoding_cache import EncodingCache
from pragcli.models.hub import HubModel
from pragcli.models.listeners.image_text import ImageTextListener
from pragcli.models.presets import DEFAULT_SPEAKER
from pragcli.models.speakers.pretrained.prompts import DEFAULT_PROMPT
from pragcli.models.speakers.pretrained.speaker import PretrainedSpeaker
from pragcli.photos.opening import Photo, open_photo
from pragcli.run.cache import Cache

FAMILIES = ["blip", "vision_encoder_decoder", "llava"]
CPU = torch.device("cpu")


def locate(context):
    return Photo(Path(context.item))


def load(model, folder, prompt=None):
    return PretrainedSpeaker(
        HubModel(str(model)), prompt, locate, EncodingCache(Cache(folder), CPU)
    )


def trial(target, *others):
    distractors = tuple(Context(str(other)) for other in others)
    return Trial(id=str(target), target=Context(str(target)), distractors=distractors)


def greedy(speaker, photos, length):
    grid = [Settings("literal", beam=1, max_length=length)]
    return [
        caption.tokens
        for caption in decode(DecodingModels(speaker), list(map(trial, photos)), grid)[0]
    ]


@pytest.mark.parametrize("prompt", [None, "a photo of"])
@pytest.mark.parametrize("family", FAMILIES)
def test_greedy_decoding_equals_generate(tiny, tmp_path, bird_photos, family, prompt):
    speaker = load(tiny / family, tmp_path, prompt)
    model = hf.AutoModelForImageTextToText.from_pretrained(tiny / family)
    options = {"max_new_tokens": 7, "min_new_tokens": 1, "suppress_tokens": speaker.banned_tokens}
    for photo, tokens in zip(bird_photos, greedy(speaker, bird_photos[:3], 7), strict=False):
        image, opening = open_photo(photo), 1 + len((prompt or "").split())
        if family == "vision_encoder_decoder":
            inputs = hf.AutoImageProcessor.from_pretrained(tiny / family)(
                image, return_tensors="pt"
            )
            inputs["decoder_input_ids"] = torch.tensor([[4, 5, 12, 13][:opening]])
        else:
            text = (
                prompt
                if family == "blip"
                else f"<image> {prompt or DEFAULT_PROMPT.replace('|', '')}"
            )
            processor = hf.AutoProcessor.from_pretrained(tiny / family)
            inputs = processor(images=image, text=text, return_tensors="pt")
            opening = inputs["input_ids"].shape[1] if family == "llava" else opening
        assert tokens == model.generate(**inputs, **options)[0, opening:].tolist()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_searched_score_equals_uncached_passes(tiny, tmp_path, bird_photos, family):
    speaker, (a, b, c) = load(tiny / family, tmp_path), bird_photos[::4]
    trials = [trial(a, b), trial(b, a), trial(c, a)]
    [captions] = decode(
        DecodingModels(speaker), trials, [Settings("is", lam=0.3, beam=3, max_length=6)]
    )

    @torch.inference_mode()
    def likelihood(context, tokens):
        said = torch.tensor(tokens)
        steps = [speaker.family.full_pass(locate(context), said[:n]) for n in range(len(said))]
        return torch.stack(steps).log_softmax(-1).gather(1, said[:, None]).sum().item()

    for one, caption in zip(trials, captions, strict=True):
        e, d = (likelihood(context, caption.tokens) for context in one.candidates)
        assert e != pytest.approx(d, abs=1e-3)
        assert caption.score == pytest.approx(e - 0.7 * d, abs=1e-3)


def test_smolvlm_equals_generate(tmp_path, bird_photos):
    try:
        HubModel(DEFAULT_SPEAKER).identity  # noqa: B018
    except UserError:
        pytest.skip(f"{DEFAULT_SPEAKER} can't be downloaded")
    found = greedy(
        load(DEFAULT_SPEAKER, tmp_path, "Caption this. | A photo of"), bird_photos[:1], 8
    )
    processor = hf.AutoProcessor.from_pretrained(DEFAULT_SPEAKER)
    processor.image_processor.do_image_splitting = False
    model = hf.AutoModelForImageTextToText.from_pretrained(DEFAULT_SPEAKER, dtype=torch.float32)
    text = "<|im_start|>User:<image>Caption this.<end_of_utterance>\nAssistant: A photo of"
    inputs = processor(text=text, images=[open_photo(bird_photos[0])], return_tensors="pt")
    generated = model.generate(**inputs, max_new_tokens=8, do_sample=False)
    assert found == generated[:, inputs["input_ids"].shape[1] :].tolist()


def test_a_model_that_keeps_its_own_positions_is_refused(tiny, tmp_path, monkeypatch):
    forward = hf.LlamaModel.forward
    monkeypatch.setattr(
        hf.LlamaModel,
        "forward",
        lambda self, **given: forward(self, **given | {"position_ids": None}),
    )
    with pytest.raises(UserError, match="differ from a full pass"):
        load(tiny / "llava", tmp_path)


def test_each_photo_is_encoded_once(tiny, tmp_path, bird_photos, monkeypatch):
    speaker, (a, b), calls = load(tiny / "llava", tmp_path), bird_photos[:2], []
    forward = hf.CLIPVisionModel.forward
    monkeypatch.setattr(
        hf.CLIPVisionModel, "forward", lambda *a, **k: calls.append(None) or forward(*a, **k)
    )
    for method in ("is", "literal"):
        decode(
            DecodingModels(speaker), [trial(a, b), trial(b, a)], [Settings(method)], batch_size=1
        )
    assert len(calls) == 2


@pytest.mark.parametrize("family", ["clip", "siglip"])
def test_the_listener_gives_the_models_own_logits(tiny, tmp_path, bird_photos, family):
    folder, sentences = tiny / family, ["a red bird", "the small dog on the grass"]
    listener = ImageTextListener(HubModel(str(folder)), locate, EncodingCache(Cache(tmp_path), CPU))
    heard = torch.tensor(listener(sentences, [trial(*bird_photos[::4]).candidates] * 2))
    images = [open_photo(photo) for photo in bird_photos[::4]]
    pixels = hf.AutoImageProcessor.from_pretrained(folder)(images, return_tensors="pt")
    padding = {"padding": "max_length", "max_length": 64 if family == "siglip" else 77}
    ids = hf.AutoTokenizer.from_pretrained(folder)(sentences, return_tensors="pt", **padding)
    expected = hf.AutoModel.from_pretrained(folder)(input_ids=ids["input_ids"], **pixels)
    torch.testing.assert_close(heard.log_softmax(1), expected.logits_per_text.log_softmax(1))


def test_pretrained_models_work_in_a_run(photo_run, tiny, tmp_path):
    speaker = ("--speaker", tiny / "blip", "--prompt", "a photo of")
    listener = ("--listener", tiny / "siglip")
    photo_run("mine-pairs", "--size", 3, *speaker)
    photo_run("sweep-lambda", "--trials", "hard", "--lambda", 0.8, *speaker, *listener)
    photo_run("decode", "--trials", "hard", "--out", tmp_path / "out", *speaker)
    scores = photo_run.json("score", tmp_path / "out", *listener)
    assert (scores["n"], scores["settings"]["lam"]) == (6, 0.8)
    assert "accuracy" in scores["metrics"]
    [other_prompt] = photo_run.lines("decode", "--trials", "hard", "--limit", 1, *speaker[:3], "a")
    assert not other_prompt["caption"].startswith("a photo of")


def test_remote_code_runs_only_when_asked(pragcap, tiny, tmp_path, bird_photos):
    folder, mark = shutil.copytree(tiny / "blip", tmp_path / "custom"), tmp_path / "ran"
    classes = {"AutoConfig": "own.Config", "AutoModelForImageTextToText": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (folder / "own.py").write_text(f"open({str(mark)!r}, 'w').close()")
    assert "--trust-remote-code" in pragcap.error("describe", *bird_photos[:2], "--speaker", folder)
    assert not mark.exists()


def test_models_that_cannot_be_had_get_one_message(pragcap, tiny, bird_photos, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    describe = ("describe", *bird_photos[:2], "--speaker")
    assert "nobody/nothing can't be loaded" in pragcap.error(*describe, "nobody/nothing")
    assert "wrong kind of model" in pragcap.error(*describe, tiny / "clip")
