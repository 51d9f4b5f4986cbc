"""Choosing the best point of a sweep, and finding the sweep that `decode` takes defaults from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pragcli.store.files import read_json
from pragcli.store.run import Artifact, Facts, Run

POINTS = "points.json"

Point = dict[str, Any]  # settings, metrics, and the name of the captions' artifact

_MOST_TRUNCATED = 5  # percent, when choosing by a metric that babbling also raises


def best_point(points: Sequence[Point], by: str, at_least: Mapping[str, float]) -> Point:
    """Return the highest in `by` of the points that reach every floor, or else the closest."""

    def rank(point: Point) -> tuple[float, ...]:
        values = {name: figure["value"] for name, figure in point["metrics"].items()}
        shortfall = sum(max(0, floor - values[name]) for name, floor in at_least.items())
        babbles = by in ("accuracy", "issue_f1") and values["truncated"] > _MOST_TRUNCATED
        return -shortfall, not babbles, values[by], values.get("log_prob", 0)

    return max(points, key=rank)


def current_sweeps(run: Run, split: str) -> list[Artifact]:
    return [s for s in run.current("sweeps") if s.options["split"] == split]


def summarize(sweep: Artifact) -> Facts:
    points = read_json(sweep.path / POINTS)
    best = best_point(points, sweep.options["choose_by"], sweep.options["at_least"])
    return sweep.options | {"best": best, "points": points}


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


def recorded_choice(
    run: Run, identity: Facts, trials: str, given: Facts
) -> tuple[Facts, Artifact] | None:
    """Return the newest sweep on val, after its best settings that agree with the given ones."""
    sweeps = [s for s in current_sweeps(run, "val") if identity.items() <= s.options.items()]
    if not sweeps:
        return None
    sweep = ([s for s in sweeps if s.options["trials"] == trials] or sweeps)[-1]
    points = read_json(sweep.path / POINTS)
    for name, value in given.items():
        points = [point for point in points if point["settings"].get(name) == value] or points
    best = best_point(points, sweep.options["choose_by"], sweep.options["at_least"])
    return best["settings"], sweep
