"""How much of a photo each family of captioner is given."""

import pytest
import transformers as hf
from PIL import Image

from pragcli.models.speakers.pretrained.prompts import PromptWriter
from tests import tiny_captioners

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
