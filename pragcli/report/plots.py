"""The plots of a sweep: the paper's figures 3 and 11, and accuracy against caption quality."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pragcli.common.sequences import grouped
from pragcli.store.files import atomic

Sweep = dict[str, Any]
Point = dict[str, Any]

_TITLES = {
    "cider_d": "CIDEr-D",
    "accuracy": "listener accuracy (%)",
    "log_prob": "log-probability per token",
    "issue_f1": "issue alignment F1",
    "lam": "λ",
    "alpha": "α",
    "samples": "samples",
}


def draw_sweeps(sweeps: Sequence[Sweep], folder: Path, stem: str) -> list[Path]:
    measured = sweeps[0]["best"]["metrics"]
    metrics = ["cider_d" if "cider_d" in measured else "log_prob"]
    metrics += [name for name in ("accuracy", "issue_f1") if name in measured]
    figures = {
        "lambda": _against("lam", sweeps, metrics),
        "alpha": _against("alpha", sweeps, metrics),
        "samples": _against_samples(sweeps, metrics),
        "tradeoff": _tradeoff(sweeps, metrics[1]) if len(metrics) > 1 else None,
    }
    paths = []
    for name, figure in figures.items():
        if figure is not None:
            about = sweeps[0]
            figure.supxlabel(
                f"{about['count']} {about['split']} trials; bars are standard errors; "
                + about["signature"].replace("|", "  "),
                fontsize=7,
                parse_math=False,
            )
            with atomic(path := folder / f"{stem}-{name}.png") as partial:
                figure.savefig(partial, dpi=110)
            paths.append(path)
    return paths


def _through_best(sweep: Sweep, *free: str) -> list[Point]:
    """The points that differ from the best one in the settings `free` alone."""
    fixed = {name: value for name, value in sweep["best"]["settings"].items() if name not in free}
    return [point for point in sweep["points"] if fixed.items() <= point["settings"].items()]


def _against(setting: str, sweeps: Sequence[Sweep], metrics: Sequence[str]) -> Figure | None:
    curves = {
        sweep["method"]: _through_best(sweep, setting)
        for sweep in sweeps
        if setting in sweep["best"]["settings"]
    }
    return _panels(setting, curves, metrics)


def _against_samples(sweeps: Sequence[Sweep], metrics: Sequence[str]) -> Figure | None:
    curves = {
        sweep["method"] + ("" if lam is None else f", λ {lam:g}"): points
        for sweep in sweeps
        for lam, points in grouped(
            _through_best(sweep, "lam", "samples"), lambda point: point["settings"].get("lam")
        ).items()
        if len(points) > 1
    }
    return _panels("samples", curves, metrics)


def _tradeoff(sweeps: Sequence[Sweep], success: str) -> Figure:
    qualities = [name for name in ("cider_d", "log_prob") if name in sweeps[0]["best"]["metrics"]]
    figure, panels = _figure(len(qualities))
    for axes, quality in zip(panels, qualities, strict=True):
        for sweep in sweeps:
            points = _through_best(sweep, "lam", "alpha")
            across = [point["metrics"][quality]["value"] for point in points]
            _curve(axes, sweep["method"], across, points, success)
        axes.set(xlabel=_TITLES[quality], ylabel=_TITLES[success])
    panels[-1].legend(fontsize=8)
    return figure


def _figure(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(4.8 * count, 3.8), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def _panels(setting: str, curves: dict[str, list[Point]], metrics: Sequence[str]) -> Figure | None:
    if not curves:
        return None
    figure, panels = _figure(len(metrics))
    for axes, metric in zip(panels, metrics, strict=True):
        for label, points in curves.items():
            _curve(axes, label, [point["settings"][setting] for point in points], points, metric)
        axes.set(xlabel=_TITLES[setting], ylabel=_TITLES[metric])
    figure.axes[-1].legend(fontsize=8)
    return figure


def _curve(axes: Axes, label: str, across: list[float], points: list[Point], metric: str) -> None:
    values, errors = ([p["metrics"][metric][part] for p in points] for part in ("value", "sem"))
    axes.errorbar(across, values, errors, label=label, marker="o", markersize=3, capsize=2)
    axes.grid(alpha=0.25)
