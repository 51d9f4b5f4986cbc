"""SmolVLM against transformers' own `generate`. Both start from JPEG files and an empty cache."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import torch
import transformers as hf

from benchmarks.timing import Row
from pragcli.decoding.decoder import DecodingModels, decode
from pragcli.decoding.settings import Settings
from pragcli.demo.drawn_birds import draw_birds
from pragcli.models.encoding_cache import EncodingCache
from pragcli.models.hub import HubModel
from pragcli.models.presets import DEFAULT_SPEAKER
from pragcli.models.speakers.pretrained.speaker import PretrainedSpeaker
from pragcli.photos.opening import open_photo
from pragcli.run.cache import Cache
from tests.models.test_pretrained import locate, trial

ASKED, OPENING, LENGTH, BEAM = "Write a short caption for this photo.", "A photo of", 20, 3


def smolvlm(bench):
    with tempfile.TemporaryDirectory() as scratch:
        draw_birds(Path(scratch), photos_a_species=1)
        yield from race(bench, sorted(Path(scratch).rglob("*.jpg"))[::3], Path(scratch, "memo"))


def race(bench, photos, encodings):
    hub, prompt = HubModel(DEFAULT_SPEAKER), f"{ASKED} | {OPENING}"
    speaker = PretrainedSpeaker(hub, prompt, locate, EncodingCache(Cache(encodings), bench.device))
    model = hub.load("AutoModelForImageTextToText", dtype=torch.float32).to(bench.device)
    processor = hf.AutoProcessor.from_pretrained(DEFAULT_SPEAKER)
    processor.image_processor.do_image_splitting = False
    trials = [trial(photo, photos[place ^ 1]) for place, photo in enumerate(photos)]

    def ours(method, lambdas=(0.5,), count=None):
        shutil.rmtree(encodings, ignore_errors=True)
        grid = [Settings(method, lam=lam, beam=BEAM, max_length=LENGTH) for lam in lambdas]
        fresh = speaker.with_prompt(prompt)  # a speaker remembers the prompts that it has read
        decoded = decode(DecodingModels(fresh), trials[:count], grid)
        return [[caption.text for caption in captions] for captions in decoded]

    def generate():
        text = f"<|im_start|>User:<image>{ASKED}<end_of_utterance>\nAssistant: {OPENING}"
        images = [[open_photo(photo)] for photo in photos]
        inputs = processor(text=[text] * len(photos), images=images, return_tensors="pt")
        options = {"num_beams": BEAM, "max_new_tokens": LENGTH, "length_penalty": 0}
        said = model.generate(**inputs.to(bench.device), **options)
        return [speaker.text(row) for row in said[:, inputs["input_ids"].shape[1] :].tolist()]

    seconds, results = bench.race(generate, partial(ours, "literal"), partial(ours, "is"))
    assert results[1] == [results[0]]
    work = f"SmolVLM, beam {BEAM}, {len(photos)} photos"
    yield Row(f"`literal`, {work}", seconds[1], "`generate`, batched", seconds[0], 1)
    yield Row(f"`is`, {work}", seconds[2], "`generate`, batched", seconds[0], 1.6)

    lambdas = [tenths / 10 for tenths in range(11)]
    seconds, results = bench.race(
        partial(ours, "is", lambdas, 1), lambda: [ours("is", [lam], 1)[0] for lam in lambdas]
    )
    assert results[0] == results[1]
    yield Row("11-point sweep, SmolVLM, 1 pair", seconds[0], "11 decodes", seconds[1], 0.5)
