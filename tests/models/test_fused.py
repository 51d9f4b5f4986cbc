"""Each fused or tiled piece, against its plain form."""

import pytest
import torch

from pragcli.core.devices import precision
from pragcli.core.records import Context
from pragcli.core.text import END, PAD
from pragcli.models.inputs import InputReader, Inputs, padded
from pragcli.models.nn import attention
from pragcli.models.speakers.attend import AttendNet
from pragcli.models.speakers.recurrent import RecurrentNet
from pragcli.training.rmsprop import FusedRMSprop
from tests.training.test_training import CPU, random_speaker

CONTEXTS = [Context("0", "x"), Context("2", "y"), Context("0", "y"), Context("1", "x")]
SENTENCES = padded([[4, END], [5, 6, 7, 4, END], [4, 4, 8], [END, *[PAD] * 5]], CPU)
VARIANTS = [("grid", ("x", "y"), 0), ("grid", (), 3), (None, ("x", "y"), 0)]


def network(reads, classes, bottleneck):
    speaker = random_speaker(AttendNet, reads, classes)
    config = speaker.net.config.model_copy(update={"bottleneck": bottleneck, "dropout": 0.0})
    return AttendNet(config), speaker.inputs


def likelihoods_and_gradients(likelihoods, net, inputs, mixed=False):
    with precision(inputs.items.device, mixed):
        found = likelihoods(net, inputs, SENTENCES.to(inputs.items.device))
    loss = (found * torch.arange(1, 5, device=found.device)).sum()
    return found, *torch.autograd.grad(loss, list(net.parameters()))


@pytest.mark.parametrize(("cached", "largest_key"), [(1, 30), (40, 30), (40, 0), (1000, 30)])
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_fused_lstm_has_the_values_and_gradients_of_single_steps(
    monkeypatch, variant, cached, largest_key
):
    monkeypatch.setattr(attention, "_LARGEST_KEY", largest_key)
    monkeypatch.setattr(attention, "_CACHED_NUMBERS", cached)
    net, read = network(*variant)
    inputs = read(CONTEXTS)
    inputs = Inputs(inputs.features.double() if variant[0] else None, inputs.items, inputs.labels)
    fused, plain = (
        likelihoods_and_gradients(form.likelihoods, net.double(), inputs)
        for form in (AttendNet, RecurrentNet)
    )
    torch.testing.assert_close(fused, plain, atol=1e-10, rtol=0)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_fused_lstm_in_bfloat16_stays_close(variant):
    net, read = network(*variant)
    mixed = likelihoods_and_gradients(AttendNet.likelihoods, net, read(CONTEXTS), mixed=True)
    plain = likelihoods_and_gradients(RecurrentNet.likelihoods, net, read(CONTEXTS))
    for found, expected in zip(mixed, plain, strict=True):
        assert 0 < (found - expected).norm() < 0.05 * expected.norm()


def test_the_fused_lstm_never_reads_from_the_device(meta):
    net, read = network(*VARIANTS[1])
    likelihoods = net.to(meta).likelihoods(
        InputReader(read.read, (), meta)(CONTEXTS), SENTENCES.to(meta)
    )
    likelihoods.sum().backward()
    assert all(weight.grad.shape == weight.shape for weight in net.parameters())


@pytest.mark.parametrize("cached", [1, 24, 72, 1000])
@pytest.mark.parametrize("scales", [(1, 1), (10, 10), (10, 500), (500, 1), (500, 500)])
def test_blocked_attention_is_the_published_formula(monkeypatch, cached, scales):
    monkeypatch.setattr(attention, "_CACHED_NUMBERS", cached)
    torch.manual_seed(0)
    keys, queries = scales[0] * torch.randn(3, 4, 3), scales[1] * torch.randn(3, 3, 3)
    weight = torch.randn(3)
    expected = ((keys[:, None] + queries[:, :, None]).tanh() @ weight).softmax(dim=-1)
    found = attention.attention_weights(attention.prepared_keys(keys), queries, weight)
    torch.testing.assert_close(found, expected)


def test_a_step_is_the_published_lstm_whichever_rows_share_a_parent():
    net, read = network(*VARIANTS[0])
    inputs, look = read(CONTEXTS[:2]), net.attention
    state = tuple(torch.randn(2, 2, 3, 10))
    parents, tokens = torch.tensor([[[2, 0, 2, 2], [1, 1, 0, 2]], [[4, 5, 6, 4], [7, 4, 4, 8]]])
    logits, _ = net.step(net.begin(inputs)[0], state, parents, tokens)

    hidden, cell = (part[torch.arange(2)[:, None], parents] for part in state)
    grid, label = look.prepare(inputs.features)["grid"], net.classes(inputs.labels)[:, None]
    scores = look.relevance((look.keys(grid)[:, None] + look.query(hidden)[:, :, None]).tanh())
    attended = look.gate(hidden).sigmoid() * (scores[..., 0].softmax(dim=-1) @ grid)
    gates = net.state_gates(torch.cat([hidden, attended], dim=-1)) + net.class_gates(label)
    i, f, g, o = (gates + net.word_gates(net.words(tokens))).chunk(4, dim=-1)
    hidden = o.sigmoid() * (f.sigmoid() * cell + i.sigmoid() * g.tanh()).tanh()
    mixed = net.state_output(torch.cat([hidden, attended], dim=-1)) + net.class_output(label)
    torch.testing.assert_close(logits, net.output(net.words(tokens) + mixed))


def test_fused_rmsprop_steps_as_torchs_does_and_resumes_its_state():
    torch.manual_seed(0)
    targets, start = torch.randn(6, 37, 5), torch.randn(37, 5)

    def trained(*kinds):
        weight, resting, state = torch.nn.Parameter(start.clone()), torch.zeros(2), None
        for kind, some in zip(kinds, targets.chunk(2), strict=True):
            optimizer = kind([weight, resting], lr=0.05, alpha=0.9)
            optimizer.load_state_dict(state or optimizer.state_dict())
            for target in some:
                optimizer.zero_grad()
                (weight - target).square().sum().backward()
                optimizer.step()
            state = optimizer.state_dict()
        return weight

    expected = trained(torch.optim.RMSprop, torch.optim.RMSprop)
    torch.testing.assert_close(trained(FusedRMSprop, FusedRMSprop), expected)
    torch.testing.assert_close(trained(torch.optim.RMSprop, FusedRMSprop), expected)
