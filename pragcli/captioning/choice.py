"""Summarizing a run's sweeps."""

from collections import Counter

from pragcli.captioning.choice_rules import best_point, describe_rule, shortfall
from pragcli.core.files import read_json
from pragcli.metrics.signature import join_signature, signature_parts
from pragcli.run.directory import Artifact, Facts, Run

POINTS = "points.json"


def current_sweeps(run: Run, split: str) -> list[Artifact]:
    return [s for s in run.current("sweeps") if s.options["split"] == split]


def summarize(sweep: Artifact) -> Facts:
    points = read_json(sweep.path / POINTS)
    closest = best_point(points, sweep.options)
    return sweep.options | {
        "signature": join_signature(
            signature_parts(sweep.options["signature"]) | sweep.facts.get("signature", {})
        ),
        "rule": describe_rule(sweep.options, points),
        "best": None if shortfall(closest, sweep.options) else closest,
        "closest": closest,
        "points": points,
    }


def comparable_sweeps(run: Run, newest: Artifact) -> list[Facts]:
    """Return each method's and speaker's latest sweep that was measured as `newest` was."""
    alike = ("trials", "count", "signature")
    latest = {
        (sweep.options["method"], sweep.options["guides"]["speaker"]): sweep
        for sweep in current_sweeps(run, newest.options["split"])
        if all(sweep.options[name] == newest.options[name] for name in alike)
    }
    speakers = Counter(method for method, _ in latest)
    return [
        summarize(sweep) | {"label": method if speakers[method] == 1 else f"{method}, {speaker}"}
        for (method, speaker), sweep in latest.items()
    ]
