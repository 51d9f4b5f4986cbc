"""Errors that allow for shared photos, and comparisons of many rows and seeds."""

import json
from itertools import product

import numpy as np
import pytest
from scipy import stats
from statsmodels.api import OLS
from statsmodels.stats.multitest import multipletests

import pragcli
from benchmarks.levels import DESIGNS, false_findings, simulate
from pragcli.core.files import read_json, read_jsonl, write_json, write_jsonl
from pragcli.core.records import Context, Trial
from pragcli.metrics import leads
from pragcli.metrics.clusters import cluster_trials
from pragcli.metrics.leads import corrected, lead_over_seeds, paired_bootstrap, t_test
from pragcli.metrics.uncertainty import Measure
from pragcli.report import tables
from pragcli.run.directory import Run
from pragcli.run.results import TrialScores, save_result
from tests.conftest import TINY_ENCODER, Pragcap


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
    monkeypatch.setattr(leads, "RESAMPLES", 511)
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
    assert 0.02 <= np.mean([paired_bootstrap(*r, n).p < 0.05 for n, r in enumerate(runs)]) <= 0.07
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
    found = paired_bootstrap(ours, theirs, 0).summary()
    assert found["p"] == pytest.approx(stats.binomtest(4, 4).pvalue, abs=0.01)
    assert found["low"] == 0 < found["high"]
    assert lead_over_seeds([ours] * 3, [theirs] * 3, 0).summary()["p"] == found["p"]


@pytest.mark.parametrize("design", DESIGNS)
def test_a_comparison_keeps_its_level_and_its_intervals_agree(design, monkeypatch):
    monkeypatch.setattr(leads, "RESAMPLES", 1023)
    simulations = simulate(design, 400)
    assert false_findings(simulations) <= 8  # which is 5%, and three standard errors
    assert false_findings(simulations) >= 1 or design == "6 clusters"
    for test, kind in product((t for tests in simulations for t in tests), ("", "_holm")):
        assert (test[f"p{kind}"] < 0.05) != (test[f"low{kind}"] <= 0 <= test[f"high{kind}"])


def test_few_clusters_get_scipys_exact_test_and_the_interval_that_inverts_it():
    gaps = np.random.default_rng(0).normal(8, 9, size=9)

    def exact(shift):
        return stats.permutation_test([gaps - shift], np.mean, permutation_type="samples").pvalue

    found = paired_bootstrap(Measure(gaps, scale=1), Measure(0 * gaps, scale=1), 0).summary()
    assert found["p"] == pytest.approx(exact(0), rel=0.01)
    for end, outwards in ((found["low"], -0.001), (found["high"], 0.001)):
        assert exact(end + outwards) < 0.05 <= exact(end - outwards)


def test_what_is_shown_beside_holms_p_value_agrees_with_it():
    normal = {"a": 0.012, "b": 0.016666, "c": 0.03, "d": 0.04}
    tests = corrected({row: t_test(stats.norm.isf(p / 2), 1, 1e9) for row, p in normal.items()})
    rows = {row: {"accuracy": test | {"value": 0, "baseline": 0}} for row, test in tests.items()}
    shown = [cells[5:] for cells in tables.comparison_table({"rows": rows})[1]]
    assert [(interval[0], p, verdict) for interval, p, verdict in shown] == [
        ("+", "0.048", "better"),
        ("+", "0.049", "better"),
        ("-", "0.060", "unclear"),
        ("-", "0.060", "unclear"),
    ]
    assert all(float(interval.split()[0]) for interval, _, _ in shown)
    assert tests["d"]["low"] > 0  # alone, it would be a finding


def test_two_seeds_whose_leads_tie_are_no_finding():
    ours, theirs = Measure.mean_of([1, 1, 0, 1, 0, 1]), Measure.mean_of([0, 1, 1, 0, 0, 1])
    assert lead_over_seeds([ours] * 2, [theirs] * 2, None).p > 0.3


def test_holm_is_statsmodels():
    p = [0.04, 0.001, 0.03, 0.9, 0.012]
    tests = corrected({each: t_test(stats.norm.isf(each / 2), 1, 1e9) for each in p})
    found = [test["p_holm"] for test in tests.values()]
    assert found == pytest.approx(multipletests(p, method="holm")[1], rel=0.01)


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
        for part in ("low", "high", "p"):
            assert ours[part] == pytest.approx(theirs[part], abs=1e-3)
        tests = [row[metric] for row in compared["rows"].values()]
        assert [test["p_holm"] for test in tests] == pytest.approx(
            multipletests([test["p"] for test in tests], method="holm")[1], rel=0.02
        )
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


def test_copies_of_a_run_are_not_seeds(scored, tmp_path):
    copy, other = scored.copy(tmp_path / "copy"), scored.copy(tmp_path / "other")
    assert "one result and not several" in scored.error(
        "compare", "--run", scored.run, "--run", copy.run
    )
    for run, seed in ((scored, 0), (copy, 0), (other, 1)):
        run("decode", "--method", "rs-random", "--seed", seed, "--out", out := run.run / "r.jsonl")
        run("score", out, "--save-as", "random")
    runs = ("--run", scored.run, "--run", other.run)
    over_seeds, alone = (scored.json("compare", *r)["rows"] for r in (runs, ()))
    assert over_seeds["random"]["words"]["sd"] > 0
    assert over_seeds["is"]["accuracy"]["p"] == alone["is"]["accuracy"]["p"]  # no seed changes it
    assert f"{scored.run}, {copy.run} have" in scored.error("compare", *runs, "--run", copy.run)


def test_runs_may_differ_in_what_their_seeds_decide_and_in_nothing_else(scored, birds, tmp_path):
    other = Pragcap(tmp_path / "other")
    other("prep-cub", birds, *TINY_ENCODER, "--seed", 1)
    other("build-justify", "--seed", 1)

    def rows(*options):
        for method in ("literal", "is"):
            out = other.run / method
            other("decode", "--method", method, *options, "--out", out, "--force")
            pragcli.score(out, run=other.run, save_as=method, force=True)
        return ("compare", "--run", scored.run, "--run", other.run)

    other("train", "--epochs", 5, "--batch-size", 24, "--seed", 1, "--model", "attend")
    other("sweep-lambda", "--lambda", "0.35,0.65", "--beam", 3)
    assert scored.json(*rows())["rows"]["is"]["cider_d"]["sd"] > 0
    assert "captions settings max_length" in scored.error(*rows("--max-length", 7))
    other("train", "--epochs", 1, "--batch-size", 24, "--seed", 1, "--model", "attend", "--force")
    assert "models/attend epochs" in scored.error(*rows())


@pytest.mark.parametrize("limit", [1, 4])
def test_too_few_clusters_give_a_difference_and_say_why_there_is_no_test(trained, limit):
    files = [trained.run / method for method in ("is", "literal")]
    for file in files:
        trained("decode", "--method", file.name, "--limit", limit, "--out", file)
        trained("score", file, "--save-as", file.name)
    compared, paired = trained.json("compare"), trained.json("score", *files)
    for found, test in ((compared, compared["rows"]["is"]), (paired, paired["comparison"])):
        lead = paired["metrics"]["words"]["value"] - test["words"]["baseline"]
        assert test["words"]["difference"] == pytest.approx(lead, abs=1e-3)
        assert [test["words"][part] for part in ("low", "high", "p")] == [None] * 3
        assert "a test needs 6" in found["untested"]
    for command in (("compare",), ("score", *files)):
        assert "a test needs 6" in trained(*command).stdout
    trained("report", "--no-explain")
    assert "too few to tell" in (trained.run / "report.html").read_text("utf-8")


def test_the_report_renews_a_comparison_whose_intervals_were_not_corrected(scored):
    test = scored.json("compare")["rows"]["is"]["accuracy"]
    saved = read_json(file := scored.run / "comparisons.json")
    old = {"value": 1, "baseline": 0, "difference": 1, "low": 0.5, "high": 777, "p": 1, "p_holm": 1}
    saved["literal"]["rows"]["is"] = {"accuracy": old}
    write_json(file, saved)
    scored("report", "--no-explain")
    page = (scored.run / "report.html").read_text("utf-8")
    assert "+777.0" not in page and "{low:+.1f} to {high:+.1f}".format(**test) in page


def test_a_chain_of_pairs_still_has_an_error():
    pairs = [(str(n + a), str(n + b)) for n in range(30) for a, b in ((0, 1), (1, 0))]
    trials = [Trial(id=a + b, target=Context(a), distractors=(Context(b),)) for a, b in pairs]
    clusters = cluster_trials(trials, str, "photo")
    assert (clusters.count, clusters.unit) == (31, "target-photo") and clusters.warning
