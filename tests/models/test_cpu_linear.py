"""The CPU's linear layers against `nn.Linear`, and shared rows against a fresh reading."""

import platform

import pytest
import torch
from torch import nn

from pragcli.core.allocator import discard
from pragcli.decoding.frontier import Frontier
from pragcli.decoding.rollouts import Sampler, likelihoods
from pragcli.decoding.search import LogitFilters, search, unpadded
from pragcli.models.encoding_cache import EncodingCache
from pragcli.models.hub import HubModel
from pragcli.models.nn.cpu_linear import Int8Linear, PackedLinear, has_onednn, only_rows, quantise
from pragcli.models.speakers.pretrained.speaker import PretrainedSpeaker
from pragcli.photos.opening import Photo
from pragcli.run.cache import Cache
from tests import tiny_captioners

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not has_onednn(CPU), reason="this CPU is not an x86 with oneDNN")


def layers(kind):
    torch.manual_seed(0)
    plain = nn.Linear(192, 80).requires_grad_(False)
    return plain, kind(plain.weight.data, plain.bias)


def test_int8_is_close_even_where_one_input_and_one_row_are_huge():
    plain, fast = layers(Int8Linear)
    inputs = torch.randn(2, 9, 192)
    inputs[..., 5] *= 100
    inputs[0, 0] *= 1000
    errors = (fast(inputs) - plain(inputs)).norm(dim=-1) / plain(inputs).norm(dim=-1)
    assert 0 < errors.max() < 0.03
    assert torch.equal(fast(inputs[1:, 3:4]), fast(inputs)[1:, 3:4])


@pytest.mark.parametrize("kind", [Int8Linear, PackedLinear])
def test_only_the_needed_rows_are_computed(kind):
    _, fast = layers(kind)
    inputs = torch.randn(2, 3, 192)
    with only_rows(torch.tensor([0, 4])):
        some = fast(inputs).flatten(0, 1)
    assert torch.allclose(some[[0, 4]], fast(inputs).flatten(0, 1)[[0, 4]], atol=1e-5)
    assert not some[[1, 2, 3, 5]].any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.int8])
@torch.inference_mode()
def test_samples_that_share_rows_have_the_likelihood_of_a_fresh_reading(
    dtype, bird_photos, tmp_path, monkeypatch
):
    folder = tiny_captioners.save("idefics3", tmp_path / "model")
    speaker = PretrainedSpeaker(
        HubModel(str(folder)), None, Photo, EncodingCache(Cache(), CPU, dtype)
    )
    start, widths = Frontier.start([(speaker, [[photo] for photo in bird_photos[:3]])]), []
    advance = type(start.states[0]).advance
    monkeypatch.setattr(
        type(start.states[0]),
        "advance",
        lambda *given: widths.append(given[2].shape[1]) or advance(*given),
    )
    drawn = search(start, Sampler(start, LogitFilters(speaker, start, 5, cut=0.9), 12, [0, 1, 2]))
    assert max(widths) > 1 and min(widths) < 12
    for photo, rows, scores in zip(bird_photos, drawn.tokens.tolist(), drawn.score, strict=False):
        fresh = likelihoods([(speaker, [[photo]] * 12)], list(map(unpadded, rows)))[:, 0]
        assert torch.allclose(scores, fresh, atol=1e-4 if dtype == torch.float32 else 0.05)


def test_int8_is_refused_for_a_model_that_it_has_not_been_tested_on(pragcap, bird_photos, tiny):
    options = ("--speaker", tiny / "llava", "--method", "literal", "--dtype", "int8")
    assert "int8 is for SmolVLM" in pragcap.error("describe", *bird_photos[:2], *options)


def test_a_blip_captioner_runs_in_int8_too(pragcap, bird_photos, tiny):
    options = ("--speaker", tiny / "blip", "--method", "literal", "--dtype", "int8", "--json")
    assert pragcap.lines("describe", *bird_photos[:2], *options)[0]["caption"]


def test_discarding_a_tensor_leaves_its_neighbours_whole():
    memory = torch.ones(100_000)
    discard(memory[1234:].data_ptr(), memory[1234:98_765].nbytes)
    assert memory[:1234].all() and memory[98_765:].all()
    assert memory[50_000] == (platform.system() != "Linux")


def test_layers_that_share_a_weight_are_both_quantised_whole():
    network, inputs = nn.Sequential(*(nn.Linear(256, 256) for _ in range(2))), torch.randn(4, 256)
    network[1].weight = network[0].weight
    expected = network(inputs).detach()
    quantise(network)
    assert (network(inputs) - expected).norm() < 0.05 * expected.norm()
