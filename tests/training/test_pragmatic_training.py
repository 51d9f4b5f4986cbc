import itertools
import math

import pytest
import torch
from torch import nn

from pragcli.core.records import Context
from pragcli.decoding.rollouts import by_bayes, draw
from pragcli.items.workspace import Workspace
from pragcli.models.inputs import InputReader
from pragcli.models.loading import Models
from pragcli.models.speakers.recurrent import RecurrentNet
from pragcli.training.examples import Example
from pragcli.training.objectives import PragmaticLosses, policy_gradient
from tests.decoding.table_speakers import BANNED, END, SIZE, START, WORDS, TableSpeaker

A, B, C = (Context(name, name) for name in "abc")
READ = InputReader(None, "abc", torch.device("cpu"))
RED = 4


class Unigrams(nn.Module):
    """Says `RED` with probability 1/2, 1/4 and 1/8 in its three contexts, and else the end."""

    likelihoods = RecurrentNet.likelihoods

    def forward(self, inputs, tokens):
        red = torch.tensor([1 / 2, 1 / 4, 1 / 8])[inputs.labels]
        table = torch.zeros(len(red), 5)
        table[:, RED], table[:, 2] = red, 1 - red
        return table.log()[:, None].expand(-1, tokens.shape[1], -1)


# "RED end" has probability 1/4 under a, 3/16 under b, and 7/64 under c.
def test_mmi_worked_out_by_hand():
    batch = [Example(A, [RED, 2], (B, C)), Example(B, [RED], (A,)), Example(C, [RED])]
    pure = (math.log((16 + 12 + 7) / 16) + math.log(3) + 0) / 3
    usual = (math.log(4) + math.log(4) + math.log(8)) / 3
    for lam in (0, 0.2):
        loss = PragmaticLosses(Unigrams(), READ, lam).mmi(batch)
        assert loss.item() == pytest.approx(lam * usual + (1 - lam) * pure)


def test_a_temperature_of_2_takes_the_probabilities_roots():
    loss = PragmaticLosses(Unigrams(), READ, 0, temperature=2).mmi([Example(A, [RED], (C,))])
    assert loss.item() == pytest.approx(math.log(1 + 1 / 2))


def test_the_margin_form_worked_out_by_hand():
    losses = PragmaticLosses(Unigrams(), READ, 0.5)
    within_margin, beyond_it = Example(A, [RED], (B,)), Example(A, [RED], (C,))
    assert losses.mmi_margin([within_margin]).item() == pytest.approx(
        (math.log(2) + 1 - math.log(2)) / 2
    )
    for example in (beyond_it, Example(A, [RED])):
        assert losses.mmi_margin([example]).item() == pytest.approx(math.log(2) / 2)
    seen = set()
    for seed in range(12):
        torch.manual_seed(seed)
        seen.add(round(losses.mmi_margin([Example(A, [RED], (B, C))]).item(), 3))
    assert seen == {0.5, round(math.log(2) / 2, 3)}


def test_vis_exp_worked_out_by_hand():
    likelihoods = torch.tensor([[-1.0, -3.0]], requires_grad=True)
    policy_gradient(likelihoods, torch.tensor([[0.9, 0.1]])).sum().backward()
    assert likelihoods.grad[0].tolist() == pytest.approx([-0.4, 0.4])
    loss = PragmaticLosses(Unigrams(), READ, 0.25).vis_exp(
        lambda *_: [[[RED, 2], [2]]], lambda *_: torch.tensor([0.9, 0.1]), [Example(A, [RED, 2])]
    )
    assert loss.item() == pytest.approx(0.25 * math.log(4) - 0.75 * 0.5)
    cut_short = PragmaticLosses(Unigrams(), READ, 0).vis_exp(
        lambda *_: [[[RED, RED], [2]]], lambda *_: torch.tensor([0.9, 0.1]), [Example(A, [RED, 2])]
    )
    assert cut_short.item() == pytest.approx(-0.05)


def test_the_policy_gradients_mean_is_the_exact_gradient():
    logits = torch.randn(1, SIZE, SIZE, SIZE, generator=torch.Generator().manual_seed(0))
    logits[..., [START, BANNED]] = logits[:, START, START, END] = -40
    tables = logits.requires_grad_().log_softmax(-1)
    sentences = list(itertools.product(WORDS, (*WORDS, END)))
    likelihoods = torch.stack(
        [tables[0, START, START, a] + tables[0, START, a, b] for a, b in sentences]
    )
    rewards = torch.linspace(0, 1, len(sentences)) ** 2

    def gradient(value):
        return torch.autograd.grad(value, logits, retain_graph=True)[0]

    exact = gradient(likelihoods.exp() @ rewards)
    pairs = torch.cartesian_prod(*[torch.arange(len(sentences))] * 2)
    chances = likelihoods[pairs].sum(dim=1).exp().detach()
    enumerated = gradient(-chances @ policy_gradient(likelihoods[pairs], rewards[pairs]))
    assert torch.allclose(enumerated, exact, atol=1e-6)

    [drawn] = draw(TableSpeaker(tables=tables.detach()), [0], 20_000, 0, max_length=2)
    pairs = torch.tensor([sentences.index(tuple(tokens)) for tokens in drawn]).view(-1, 2)
    sampled = gradient(-policy_gradient(likelihoods[pairs], rewards[pairs]).mean())
    assert (sampled - exact).norm() < 0.05 * exact.norm()


def literal_accuracy(pragcap, speaker, *options):
    out = pragcap.run / f"{speaker}.jsonl"
    pragcap("decode", "--method", "literal", "--beam", 1, "--speaker", speaker, "--out", out)
    return pragcap.json("score", out, *options)["metrics"]["accuracy"]["value"]


def test_vis_exp_makes_literal_captions_more_telling_and_its_teachers_may_not_judge(trained):
    options = ("--objective", "vis-exp", "--batch-size", 24, "--learning-rate", 0.003)
    assert trained.json("train", *options, "--lambda", 0.03)["name"] == "vis-exp"
    assert literal_accuracy(trained, "vis-exp") > literal_accuracy(trained, "attend") + 5
    for teacher in ("listener", "l0", "attend"):
        judged = ("score", trained.run / "vis-exp.jsonl", "--listener", teacher)
        assert "guided these captions" in trained.error(*judged)


@pytest.mark.parametrize("objective", ["mmi", "mmi-margin"])
def test_mmi_raises_the_evidence_in_held_out_captions(trained, objective):
    trained("train", "--objective", objective, "--temperature", 5, "--batch-size", 24)
    workspace = Workspace(trained.run)
    trials = workspace.trial_set(None, "test").trials

    def evidence(name):
        captions = [trial.references[0] for trial in trials]
        listener_scores = by_bayes(
            Models(workspace, "cpu").speaker(name).model, captions, [t.candidates for t in trials]
        )
        return sum(e - d for e, d in listener_scores) / len(listener_scores)

    assert evidence(objective) > evidence("attend") + 1
    config = trained.run / "models" / objective / "config.toml"
    assert "Reusing" in trained("train", "--config", config).stderr


def test_an_objective_names_what_it_lacks(photo_run):
    assert "needs classes" in photo_run.error("train", "--objective", "vis-exp")
    assert "not for" in photo_run.error("train", "--objective", "mmi", "--model", "listener")
    assert "starts from" in photo_run.error("train", "--objective", "mmi", "--name", "show-tell")
    photo_run("mine-pairs", "--split", "train", "--size", 10)
    facts = photo_run.json("train", "--objective", "mmi", "--trials", "hard", "--limit", 10)
    assert facts["teachers"] == ["show-tell"]
