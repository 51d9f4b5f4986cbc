"""Errors that allow for shared photos, and comparisons of many rows and seeds."""

import json

import numpy as np
import pytest
from scipy import stats
from statsmodels.api import OLS
from statsmodels.stats.multitest import multipletests

import pragcli
from pragcli.core.records import Context, Trial
from pragcli.metrics import uncertainty
from pragcli.metrics.clusters import cluster_trials
from pragcli.metrics.uncertainty import Measure, holm, paired_bootstrap
from pragcli.store.files import read_json, read_jsonl, write_jsonl
from pragcli.store.results import TrialScores, save_result
from pragcli.store.run import Run


def trial(target, *distractors):
    contexts = [
        each if isinstance(each, Context) else Context(each) for each in (target, *distractors)
    ]
    return Trial(id=repr(contexts), target=contexts[0], distractors=contexts[1:])


def pairs():
    """Pairs in both directions, and some photos in two pairs."""
    links = [(f"a{n}", f"b{n - n % 3 % 2}") for n in range(75)]
    return [trial(*ends) for link in links for ends in (link, link[::-1])]


def triplets():
    return [
        trial(Context(f"{c}/{photo}", f"c{c}"), Context(f"{c}/{photo}", f"c{(c + step) % 40}"))
        for c in range(40)
        for photo in range(2 + c % 3)
        for step in (1, 2)
    ]


def clusters():
    groups = [[f"{g}/{n}" for n in range(5 + g % 6)] for g in range(25)]
    return [trial(*(group * 2)[n : n + 4]) for group in groups for n in range(len(group))]


@pytest.mark.parametrize("design", [pairs, triplets, clusters])
def test_equal_systems_differ_in_about_five_per_cent_of_simulations(design, monkeypatch):
    monkeypatch.setattr(uncertainty, "RESAMPLES", 100)
    trials, rng = design(), np.random.default_rng(0)
    shared = [{c.item for c in t.candidates} | {(t.target.label or t.id)} for t in trials]
    things = sorted(set().union(*shared))
    has = np.array([[thing in each for thing in things] for each in shared])
    found = cluster_trials(trials, str, "photo")

    def system():
        luck = has @ rng.normal(size=len(things)) + rng.normal(size=len(trials))
        return Measure.mean_of(luck > -0.5).clustered(found.of_trials)

    runs = [(system(), system()) for _ in range(600)]
    naive = np.mean([stats.ttest_rel(a.rows, b.rows).pvalue < 0.05 for a, b in runs])
    assert 0.03 <= np.mean([paired_bootstrap(*run, 0)["p"] < 0.05 for run in runs]) <= 0.07
    assert naive > 0.1 and found.warning is None


def test_the_error_of_a_mean_is_statsmodels_clustered_one():
    rng = np.random.default_rng(0)
    groups, scores = rng.integers(30, size=200), rng.random(200)
    fitted = OLS(scores, np.ones(200)).fit(cov_type="cluster", cov_kwds={"groups": groups})
    assert Measure(scores, scale=1).clustered(groups).sem() == pytest.approx(fitted.bse[0])


def test_asking_eight_times_shrinks_no_error():
    trials = pairs()
    rows = np.random.default_rng(0).integers(1, 9, size=(len(trials), 2))

    def errors(times):
        found = cluster_trials(trials * times, str, "photo").of_trials
        repeated = np.tile(rows, (times, 1))
        measures = (Measure.mean_of(repeated[:, 0]), Measure.ratio_of(repeated))
        return [measure.clustered(found).sem() for measure in measures]

    assert errors(8) == pytest.approx(errors(1))


def test_too_few_clusters_and_one_long_chain_are_named():
    assert "only 3" in cluster_trials(clusters()[:18], lambda id_: id_[0], "photo").warning
    chain = cluster_trials([trial(str(n), str(n + 1)) for n in range(99)], str, "photo")
    assert (chain.count, chain.unit) == (99, "target-photo") and "distractors" in chain.warning


def test_four_wins_and_no_loss_are_not_a_finding():
    ours, theirs = (Measure.mean_of([0] * misses + [1] * (120 - misses)) for misses in (0, 4))
    assert paired_bootstrap(ours, theirs, 0)["p"] == stats.binomtest(4, 4).pvalue


def test_holm_is_statsmodels():
    p = [0.04, 0.001, 0.03, 0.9, 0.012]
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1], rel=0.01)


def test_compare_agrees_with_score_and_stays_in_the_run(scored):
    scored("decode", "--lambda", 0.3, "--out", file := scored.run / "low.jsonl")
    paired = scored.json("score", file, scored.run / "literal.jsonl", "--save-as", "low")
    assert "unit:shared-photo-or-class-pair" in paired["signature"]
    assert "speaker-tokenizer:pragcap-word" in paired["signature"] and 1 < paired["clusters"] < 48
    write_jsonl(few := scored.run / "few.jsonl", read_jsonl(file)[:5])
    scored("score", few, "--save-as", "few")
    compared = scored.json("compare")
    assert (compared["baseline"], list(compared["rows"])) == ("literal", ["is", "low"])
    for metric in ("accuracy", "cider_d", "bleu4"):
        ours, theirs = compared["rows"]["low"][metric], paired["comparison"][metric]
        assert ours["difference"] == pytest.approx(theirs["difference"], abs=1e-3)
        assert ours["high"] - ours["low"] == pytest.approx(theirs["high"] - theirs["low"], rel=0.2)
        tests = [row[metric] for row in compared["rows"].values()]
        assert [test["p_holm"] for test in tests] == holm([test["p"] for test in tests])
    assert read_json(scored.run / "comparisons.json")["literal"]["rows"] == compared["rows"]
    assert "p (Holm)" in scored("compare", "low", "--baseline", "is", "--metric", "accuracy").stdout
    assert "differ in their trials" in scored.error("compare", "few", "--baseline", "is")
    assert "no current row 'nothing'" in scored.error("compare", "nothing")


def seeded_run(path, seed, levels, listener="a"):
    for name, level in levels.items():
        scores = {"n": 40, "metrics": {"accuracy": {"value": level, "sem": 0}}}
        scores |= {"signature": f"listener:{listener}", "settings": {"method": name, "seed": seed}}
        ids = [f"{seed}/{n}" for n in range(40)]
        trials = TrialScores(ids=ids, clusters=list(range(40)), metrics={"accuracy": [level] * 40})
        save_result(Run(path), name, scores, trials)
    return path


def test_runs_of_several_seeds_are_a_paired_t_test(pragcap, tmp_path):
    literal, ours = [50, 60, 58, 47], [54, 66, 61, 54]
    runs = [
        seeded_run(tmp_path / str(n), n, {"literal": literal[n], "is": ours[n]}) for n in range(4)
    ]
    found, expected = (
        pragcli.compare(run=runs)["rows"]["is"]["accuracy"],
        stats.ttest_rel(ours, literal),
    )
    assert (found["mean"], found["sd"]) == pytest.approx((58.75, np.std(ours, ddof=1)), abs=1e-3)
    assert (found["low"], found["high"]) == pytest.approx(expected.confidence_interval(), abs=1e-3)
    assert found["p"] == pytest.approx(expected.pvalue, rel=0.01)
    assert "standard deviation" in pragcap("compare", "--run", runs[0], "--run", runs[1]).stdout
    other = seeded_run(tmp_path / "other", 9, {"literal": 1, "is": 2}, listener="b")
    assert "more than their seed" in pragcap.error("compare", "--run", runs[0], "--run", other)
    assert "over seeds" in json.dumps(list(read_json(runs[0] / "comparisons.json")))


def test_a_chain_of_pairs_still_has_an_error():
    pairs = [(str(n + a), str(n + b)) for n in range(30) for a, b in ((0, 1), (1, 0))]
    trials = [Trial(id=a + b, target=Context(a), distractors=(Context(b),)) for a, b in pairs]
    clusters = cluster_trials(trials, str, "photo")
    assert (clusters.count, clusters.unit) == (31, "target-photo") and clusters.warning
