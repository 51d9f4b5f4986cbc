"""How much of a photo each family of captioner is given."""

import pytest
import torch
import transformers as hf
from PIL import Image

from pragcli.core.files import read_json, write_json
from pragcli.models.encoding_cache import EncodingCache
from pragcli.models.speakers.pretrained.prompts import PromptWriter
from pragcli.photos.opening import Photo
from tests import tiny_captioners
from tests.models.test_pretrained import greedy, load

PUBLISHED_QWEN_SIZE = {"shortest_edge": 3136, "longest_edge": 12845056}


def photo_tokens(processor, model_type, size):
    inputs = PromptWriter(processor, model_type, None).inputs([Image.new("RGB", size)])
    return (inputs["input_ids"] == processor.image_token_id).sum().item()


@pytest.mark.parametrize(("family", "side"), [("qwen2_vl", 28), ("qwen3_vl", 32)])
def test_qwen_is_given_a_megapixel_at_most(family, side):
    _, processor = tiny_captioners.FAMILIES[family]()
    images = hf.Qwen2VLImageProcessor(size=dict(PUBLISHED_QWEN_SIZE), patch_size=side // 2)
    processor.image_processor = images
    assert photo_tokens(processor, family, (4032, 3024)) == pytest.approx(1e6 / side**2, rel=0.02)
    assert photo_tokens(processor, family, (20 * side, 15 * side)) == 20 * 15


def test_lfm2_keeps_its_tiles():
    _, processor = tiny_captioners.lfm2_vl()
    # Two tiles of 512x512 pixels have 256 tokens each, and a photo that is not tiled at most 256.
    assert photo_tokens(processor, "lfm2_vl", (1400, 700)) >= 2 * 256


def test_lfm2s_convolutions_get_one_clear_error(pragcap, bird_photos, tmp_path, monkeypatch):
    monkeypatch.setitem(tiny_captioners.FAMILIES, "lfm2_vl", tiny_captioners.lfm2_vl)
    folder, photos = tiny_captioners.save("lfm2_vl", tmp_path / "model"), bird_photos[:2]
    assert "convolutional" in pragcap.error("pick", "a bird", *photos, "--listener", folder)


@pytest.mark.parametrize("family", ["smolvlm", "idefics3"])
def test_smolvlm_sees_a_photo_whole(family):
    _, processor = tiny_captioners.FAMILIES[family]()
    processor.image_processor.do_image_splitting = True
    assert photo_tokens(processor, family, (640, 480)) == 4


def test_an_encoding_of_the_photo_at_its_full_size_is_not_served(tmp_path):
    Image.radial_gradient("L").resize((56, 56)).save(photo := tmp_path / "photo.png")
    folder = tiny_captioners.save("qwen2_vl", tmp_path / "model")
    settings = read_json(folder / "processor_config.json")
    settings["image_processor"]["size"] = PUBLISHED_QWEN_SIZE
    write_json(folder / "processor_config.json", settings)
    expected = greedy(load(folder, tmp_path / "new", None), [photo], 4)
    old = EncodingCache(tmp_path / "old", torch.device("cpu"))
    old.encoded(Photo(photo), lambda image: torch.zeros(15552, 32))
    assert greedy(load(folder, tmp_path / "old", None), [photo], 4) == expected
