"""Fits the weights of `risk` to model-labelled val captions, and tests them."""

import json
import pickle
import re
from collections import Counter
from pathlib import Path

import numpy as np
import typer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from tabulate import tabulate

from pragcli.collection.image_files import ImageFiles
from pragcli.core.files import read_jsonl
from pragcli.core.progress import progress
from pragcli.core.records import Context
from pragcli.core.sequences import grouped
from pragcli.items.workspace import Workspace
from pragcli.risk.calibrating import FOLDS, fit_calibration, quality
from pragcli.risk.estimator import WEIGHTS, Weights, any_false, shipped_weights
from pragcli.risk.signals import Inspector, inspecting_models

app = typer.Typer()
LABELS = Path(__file__).with_name("labels")
PROBE_SCALE = 0.07  # so that the hidden state's 960 weights are held back more than the signals'


def measured(data, captions, device):
    """Return the signals of each photo's captions, by the pair of photo and caption."""
    source = ImageFiles([data / photo for photo in captions], (), device)
    models = inspecting_models(Workspace(data), device, source)
    inspector, found = Inspector.load(models), {}
    for photo, texts in progress(captions.items(), "Reading captions", len(captions)):
        signals = inspector.signals(Context(str(data / photo)), list(texts))
        found |= {(photo, text): each for text, each in zip(texts, signals, strict=True)}
    return found


def word_labels(signals, wrong):
    """Return whether each claim is false. If no claim has a wrong word, the last one is blamed."""
    words = set(re.findall(r"\w+(?:[-']\w+)*", " ".join(wrong).lower()))
    labels = [claim.word in words for claim in signals.claims]
    plurals = [n for n, claim in enumerate(signals.claims) if claim.kind == "plural"]
    if "pair" in words and plurals:  # it is the noun that claims more than one
        labels[plurals[0]] = True
    return [*labels[:-1], True] if wrong and not any(labels) else labels


def fitted(found, labels):
    """Return the logistic regression of the words, where one that a photo repeats counts less."""
    values = [row for each in found.values() for row in each.values]
    names, hidden = list(values[0]), np.concatenate([each.hidden for each in found.values()])
    features = np.c_[[[row[name] for name in names] for row in values], hidden]
    is_false = [x for (p, text), each in found.items() for x in word_labels(each, labels[p][text])]
    words = [(photo, claim.word) for (photo, _), each in found.items() for claim in each.claims]
    counts, scaler = Counter(words), StandardScaler().fit(features)
    scale = np.r_[np.ones(len(names)), np.full(hidden.shape[1], PROBE_SCALE)] / scaler.scale_
    model = LogisticRegression(C=0.1, max_iter=500).fit(
        (features - scaler.mean_) * scale, is_false, [counts[word] ** -0.5 for word in words]
    )
    weights = [float(f"{weight:.5g}") for weight in model.coef_[0] * scale]
    return Weights(
        signals=dict(zip(names, weights, strict=False)),
        probe=weights[len(names) :],
        intercept=round(model.intercept_[0] - scaler.mean_ @ weights, 4),
    )


def held_out(found, labels):
    """Return each caption's log-odds under weights that were fitted without its photo."""
    log_odds = {}
    for fold in range(FOLDS):
        held = set(sorted(labels)[fold::FOLDS])
        weights = fitted({key: each for key, each in found.items() if key[0] not in held}, labels)
        log_odds |= {k: any_false(weights.of_words(v)) for k, v in found.items() if k[0] in held}
    return np.array([log_odds[key] for key in found])


@app.command()
def fit(data: Path, signals: Path = Path("signals.pickle"), device: str = "cpu"):
    """Write the package's weights. The measured SIGNALS are kept, and read again if they exist."""
    labels = {row["photo"]: row["wrong"] for row in read_jsonl(LABELS / "val.jsonl")}
    if not signals.exists():
        signals.write_bytes(pickle.dumps(measured(data, labels, device)))
    found = {key: each for key, each in pickle.loads(signals.read_bytes()).items() if each.claims}
    log_odds = held_out(found, labels)
    is_false = np.array([bool(labels[photo][text]) for photo, text in found])
    calibration = {"calibration": fit_calibration(log_odds, is_false)}
    WEIGHTS.write_text(
        fitted(found, labels).model_copy(update=calibration).model_dump_json() + "\n"
    )
    unlikely = -np.array([each.log_prob for each in found.values()])
    sets = grouped(range(len(found)), lambda n, keys=tuple(found): keys[n][0].split("/")[0])
    rows = [
        [name, len(own), 100 * is_false[own].mean()]
        + [roc_auc_score(is_false[own], scores[own]) for scores in (log_odds, unlikely)]
        for name, own in (sets | {"all": range(len(found))}).items()
    ]
    headers = ["held out", "captions", "false", "risk", "likelihood"]
    print(tabulate(rows, headers, "github", floatfmt=("", "", ".0f", ".2f", ".2f")))


@app.command()
def people(data: Path, device: str = "cpu"):
    """Print how well the weights, and the likelihood alone, agree with people's labels."""
    claims = {
        (r["image"], r["caption"]): not r["true"] for r in read_jsonl(data / "vsr/claims.jsonl")
    }
    pairs = [
        (row["kind"], *((f"sugarcrepe/images/{row['image']}", row[k]) for k in ("true", "false")))
        for row in read_jsonl(data / "sugarcrepe/pairs.jsonl")
    ]
    keys = dict.fromkeys([*claims, *(key for _, *both in pairs for key in both)])
    captions = {
        photo: [text for _, text in own] for photo, own in grouped(keys, lambda k: k[0]).items()
    }
    found = measured(data, captions, device)
    scores = {
        "risk": {key: any_false(shipped_weights().of_words(each)) for key, each in found.items()},
        "likelihood": {key: -each.log_prob for key, each in found.items()},
    }
    rows = [["VSR, area", len(claims)]]
    rows[0] += [roc_auc_score([*claims.values()], [s[k] for k in claims]) for s in scores.values()]
    for kind, own in (grouped(pairs, lambda pair: pair[0]) | {"all": pairs}).items():
        right = (np.mean([s[false] > s[true] for _, true, false in own]) for s in scores.values())
        rows.append([f"SugarCrepe {kind}, pairs right", len(own), *right])
    print(tabulate(rows, ["", "n", *scores], "github", floatfmt=".2f"))


@app.command()
def test():
    """Print the figures of the blind reading of test photos, whose labels are kept too."""
    rows = list(read_jsonl(LABELS / "test.jsonl"))
    # The harder set has PhotoBook's photos again, so it is not counted in with them.
    sets = grouped(rows, lambda row: row["set"])
    sets["both"] = sets["photobook"] + sets["catalogue"]
    table, described = [], {}
    for name, marked in sets.items():
        for system, own in grouped(marked, lambda row: row["system"]).items():
            picked, false = (np.array([row[key] for row in own]) for key in ("picked", "false"))
            shares = (each.mean() for each in (picked, false, picked & ~false))
            shown = (f"{100 * p:.0f} ±{100 * (p * (1 - p) / len(own)) ** 0.5:.0f}" for p in shares)
            table.append([name, system, len(own), *shown])
        described[name] = [row for row in marked if row["system"] == "describe"]
    print(tabulate(table, ["", "", "photos", "picked", "false", "true and picked"], "github"))
    for name, own in described.items():
        is_false = [row["false"] for row in own]
        print(name, json.dumps(quality([row["risk"] for row in own], is_false)))
        print("  by likelihood alone:", quality([-row["log_prob"] for row in own], is_false)["auc"])
    for limit in (0.05, 0.1, 0.2):
        rest = [row["false"] for row in described["both"] if row["risk"] <= limit]
        above = len(described["both"]) - len(rest)
        print(
            f"{above} have a risk above {limit}. Of the other {len(rest)}, {sum(rest)} are false."
        )


if __name__ == "__main__":
    app()
