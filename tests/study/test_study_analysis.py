import pytest

from benchmarks.coverage import coverage
from pragcli.core.files import read_json, write_jsonl
from pragcli.run.directory import Run
from pragcli.run.results import trial_scores
from tests.report.without_plots import report_without_plots
from tests.studies import answers, client_of, rate


def test_independent_answers_get_wilsons_intervals(pragcap, tmp_path):
    rows = [
        {"ticket": f"{method}{n}", "rater": n % 3, "trials": "hard", "method": method}
        | {"correct": n < right}
        for method, right in (("literal", 15), ("is", 81))
        for n in range({"literal": 148, "is": 263}[method])
    ]
    write_jsonl(file := tmp_path / "answers.jsonl", [*rows, rows[0]])
    groups = pragcap.json("score", file)["groups"]
    bounds = [[g["metrics"]["accuracy"][end] for end in ("low", "high")] for g in groups.values()]
    # Two examples of Newcombe (1998), table II.
    assert bounds == [pytest.approx(b, abs=0.01) for b in ([25.53, 36.62], [6.24, 16.05])]
    assert "25.5 to 36.6" in pragcap("score", file).stdout
    for baseline, row, sign in (((), "is", 1), (("IS",), "literal", -1)):
        lead = pragcap.json("score", file, *baseline)["differences"]["hard"]["rows"][row][
            "accuracy"
        ]
        assert lead["difference"] == pytest.approx(sign * 100 * (81 / 263 - 15 / 148), abs=1e-3)
        assert lead["p_holm"] < 0.001


def test_intervals_hold_when_answers_share_raters_and_pairs():
    held = coverage(raters=20, pairs=30, quota=24, studies=300)
    assert held["wilson"] < 85 and 92 <= held["share"] <= 98 and 92 <= held["difference"] <= 98


def test_agreement_is_krippendorffs_alpha(pragcap, tmp_path):
    # The binary example of Krippendorff (2011), "Computing Krippendorff's alpha-reliability".
    said = {"meg": "0100000010", "owen": "1110010000"}
    rows = [
        {
            "ticket": f"{rater}{n}",
            "rater": rater,
            "trials": "a",
            "trial": n,
            "method": "m",
            "true": x,
        }
        for rater, verdicts in said.items()
        for n, x in enumerate(verdicts)
    ]
    write_jsonl(file := tmp_path / "answers.jsonl", rows)
    agreement = pragcap.json("score", file)["agreement"]
    assert agreement == {"captions": 10, "agree": 60, "alpha": pytest.approx(0.095, abs=1e-3)}


def test_true_and_picked_joins_two_studies_and_judges_are_compared_with_people(scored):
    def by_length(asked):
        return {"choice": 1, "marked": [0]} if len(asked["caption"]) % 2 else {"choice": 0}

    for task, respond in (("choice", lambda _: {"choice": 0}), ("truth", by_length)):
        web = client_of(scored, scored.run / "is.jsonl", "--task", task, "--limit", 12)
        rate(web, "a", respond)
    picked = {row["trial"]: row["correct"] for row in answers(scored)}
    both = [
        r["true"] and picked[r["trial"]] for r in answers(scored, "truth") if r["trial"] in picked
    ]
    truth = scored.json("score", scored.run / "studies/truth/answers.jsonl")["groups"][
        "is on justify"
    ]
    assert truth["metrics"]["true_and_picked"]["value"] == pytest.approx(
        100 * sum(both) / len(both), abs=1e-3
    )

    model = trial_scores(Run(scored.run), read_json(scored.run / "results.json")["is"])
    is_right = dict(zip(model.ids, model.metrics["accuracy"], strict=True))
    same = [(is_right[trial] > 50) == correct for trial, correct in picked.items()]
    [judge] = scored.json("score", file := scored.run / "studies/choice/answers.jsonl")[
        "judges"
    ].values()
    assert judge["judge"] == "ngram"
    assert judge["agree"] == pytest.approx(100 * sum(same) / len(same), abs=1e-3)
    assert "ngram" in scored("score", file).stdout
    report_without_plots(scored, "--no-explain", "--limit", 1)
    assert "true and picked" in (scored.run / "tables/results.md").read_text("utf-8")
