"""The model that answers questions, against transformers' own answer to each question alone."""

import pytest
import torch
import transformers as hf
from PIL import Image

from pragcli.models.answerer import Answerer
from pragcli.models.hub import HubModel
from pragcli.models.nn.cpu_linear import has_onednn
from pragcli.photos.opening import Photo
from tests.tiny_models import WORDS, blip

CPU = torch.device("cpu")
QUESTIONS = ["a red bird", "a dog on the grass", "the blue sky", "small", "a photo of a bird"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    torch.manual_seed(0)
    captioner, processor = blip()
    network, folder = hf.BlipForQuestionAnswering(captioner.config), tmp_path_factory.mktemp("vqa")
    for weight in network.parameters():  # BLIP's own start is too small for a question to matter
        if weight.dim() > 1:
            torch.nn.init.normal_(weight, std=0.3)
    for part in (network, processor):
        part.save_pretrained(folder)
    return network.eval(), processor, HubModel(str(folder))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.int8, 0.15)])
def test_questions_asked_together_are_answered_as_each_alone(model, bird_photos, dtype, tolerance):
    if dtype == torch.int8 and not has_onednn(CPU):
        pytest.skip("this CPU is not an x86 with oneDNN")
    network, processor, hub = model
    answer = Answerer(hub, Photo, CPU, dtype)

    def alone(photo, question):
        inputs = processor(Image.open(photo), question, return_tensors="pt")
        asked = {"max_new_tokens": 1, "output_logits": True, "return_dict_in_generate": True}
        log_probs = network.generate(**inputs, **asked).logits[0][0].log_softmax(dim=-1)
        return log_probs[processor.tokenizer.convert_tokens_to_ids(WORDS)]

    for photo in (bird_photos[0], bird_photos[-1]):
        expected = torch.stack([alone(photo, question) for question in QUESTIONS])
        assert torch.pdist(expected, torch.inf).max() > 2 * tolerance
        found = answer(photo, QUESTIONS * 8, WORDS)
        torch.testing.assert_close(found, expected.repeat(8, 1), atol=tolerance, rtol=0)
    assert answer(bird_photos[0], [], WORDS).shape == (0, len(WORDS))
