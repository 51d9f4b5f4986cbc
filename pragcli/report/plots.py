"""Plots the paper's figures 3 and 11, accuracy against caption quality, and training curves."""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pragcli.core.sequences import grouped
from pragcli.decoding.parameters import COMMON_PARAMETERS
from pragcli.report.tables import title

Sweep = dict[str, Any]
Point = dict[str, Any]

_QUALITIES = ("cider_d", "dice", "log_prob")
_TRUTHS = ("chair_s", "clip_score", "support")
_PANELS_ACROSS = 3
_NOTE_CHARACTERS_AN_INCH = 17
_AXIS_TITLES = {  # where those of the tables won't do
    "chair_s": "CHAIRs (%, lower is better)",
    "support": "support of the weakest claim (%)",
    "accuracy": "listener accuracy (%)",
    "log_prob": "log-probability per token",
    "issue_f1": "issue alignment F1",
    "lam": "λ",
    "alpha": "α",
}


class Picture(NamedTuple):
    """Holds a plot as PNG files: as it was drawn, and with its panels stacked for a phone."""

    png: bytes
    narrow: bytes | None = None


def sweep_plots(sweeps: Sequence[Sweep], narrow: bool = False) -> dict[str, Picture]:
    """Return plots by name, with a curve for each sweep. The sweeps must be comparable."""
    # A server may give no log-probabilities, so a sweep may lack a metric.
    measured = {name for sweep in sweeps for point in sweep["points"] for name in point["metrics"]}
    qualities, successes, truths = (
        [name for name in names if name in measured]
        for names in (_QUALITIES, ("accuracy", "issue_f1"), _TRUTHS)
    )
    lengths = ["words"] if "words" in measured else []
    if not (metrics := qualities[:1] + successes + truths + lengths):
        return {}
    qualities += truths
    own = dict.fromkeys(
        n for sweep in sweeps for n in swept_weights(sweep) if n not in COMMON_PARAMETERS
    )
    along_weight = {s["label"]: through_closest(s, *swept_weights(s)[:1]) for s in sweeps}
    figures = {
        "lambda": _against("lam", sweeps, metrics),
        "alpha": _against("alpha", sweeps, metrics),
        **{f"by-{name}": _against(name, sweeps, metrics) for name in own},
        "samples": _against_samples(sweeps, metrics),
        "tradeoff": _panels(along_weight, [(x, y) for x in qualities for y in successes[:1]]),
    }
    about = sweeps[0]
    note = f"{about['count']} {about['split']} trials; bars are standard errors; "
    drawn = {name: figure for name, figure in figures.items() if figure is not None}
    note += about["signature"].replace("|", "  ")
    return {name: _picture(figure, note, narrow) for name, figure in drawn.items()}


def truth_plot(rows: Mapping[str, Mapping[str, Any]], truths: Sequence[str]) -> Picture:
    """Return each row's accuracy against each measure of truth. `rows` has their metrics."""
    figure, panels = _figure(len(truths))
    for axes, truth in zip(panels, truths, strict=True):
        for number, (name, metrics) in enumerate(rows.items()):
            if truth in metrics:
                x, y = metrics[truth], metrics["accuracy"]
                style: Any = {"color": f"C{number % 10}", "marker": "osD^vP"[number % 6]}
                axes.errorbar(x["value"], y["value"], y["sem"], x["sem"], label=name, **style)
        _label(axes, truth, "accuracy")
    fullest = max(panels, key=lambda axes: len(axes.containers))
    labels = [str(each.get_label()) for each in fullest.containers]
    for text in fullest.legend(fullest.containers, labels, fontsize=8).get_texts():
        text.set_parse_math(False)
    return _picture(figure, "bars are standard errors", narrow=True)


def training_plot(history: Sequence[Mapping[str, Any]], measure: str) -> Picture:
    """Return a plot of the training loss and the val metric by epoch."""
    validated = history[0]["val"] is not None
    figure, panels = _figure(1 + validated, height=2.6)
    epochs = [epoch["epoch"] for epoch in history]
    panels[0].plot(epochs, [epoch["loss"] for epoch in history], marker="o", markersize=3)
    if validated:
        values, errors = ([epoch[part] for epoch in history] for part in ("val", "sem"))
        panels[1].errorbar(epochs, values, errors, marker="o", markersize=3, capsize=2)
    for axes, label in zip(panels, ("training loss", f"val {title(measure)}"), strict=False):
        axes.set(xlabel="epoch", ylabel=label)
        axes.locator_params("x", integer=True, min_n_ticks=1)
    return _picture(figure, "", narrow=True)


def _picture(figure: Figure, note: str, narrow: bool) -> Picture:
    wide, panels = _png(figure, note), figure.axes
    if not narrow or len(panels) == 1:
        return Picture(wide)
    grid = figure.add_gridspec(len(panels), 1)
    for row, axes in enumerate(panels):
        axes.set_subplotspec(grid[row])
    figure.set_size_inches(4.2, 2.8 * len(panels))
    return Picture(wide, _png(figure, note))


def _png(figure: Figure, note: str) -> bytes:
    if note:
        width = round(_NOTE_CHARACTERS_AN_INCH * figure.get_figwidth())
        figure.supxlabel(textwrap.fill(note, width), fontsize=7, parse_math=False)
    figure.savefig(content := io.BytesIO(), format="png", dpi=110)
    return content.getvalue()


def swept_weights(sweep: Sweep) -> list[str]:
    """Return the settings to plot against: λ or α, and the method's own numbers that were swept."""
    names = sweep["closest"]["settings"]
    values = {name: {point["settings"][name] for point in sweep["points"]} for name in names}
    numbers = (n for n in names if all(isinstance(value, int | float) for value in values[n]))
    own = [name for name in numbers if name not in COMMON_PARAMETERS and len(values[name]) > 1]
    common = [name for name in names if name in COMMON_PARAMETERS and COMMON_PARAMETERS[name].sweep]
    return common + own


def through_closest(sweep: Sweep, *free: str) -> list[Point]:
    """Return the points that differ only in `free` from the one closest to the sweep's rule."""
    fixed = {
        name: value for name, value in sweep["closest"]["settings"].items() if name not in free
    }
    return [point for point in sweep["points"] if fixed.items() <= point["settings"].items()]


def _against(setting: str, sweeps: Sequence[Sweep], metrics: Sequence[str]) -> Figure | None:
    curves = {
        sweep["label"]: through_closest(sweep, setting)
        for sweep in sweeps
        if setting in sweep["closest"]["settings"]
    }
    return _panels(curves, [(setting, metric) for metric in metrics])


def _against_samples(sweeps: Sequence[Sweep], metrics: Sequence[str]) -> Figure | None:
    curves = {
        sweep["label"] + ("" if lam is None else f", λ {lam:g}"): points
        for sweep in sweeps
        for lam, points in grouped(
            through_closest(sweep, "lam", "samples"), lambda point: point["settings"].get("lam")
        ).items()
        if len(points) > 1
    }
    return _panels(curves, [("samples", metric) for metric in metrics])


def _figure(count: int, height: float = 3.8) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / _PANELS_ACROSS)
    columns = math.ceil(count / rows)
    figure = Figure(figsize=(4.8 * columns, height * rows), layout="constrained")
    for place in range(count):
        figure.add_subplot(rows, columns, place + 1).grid(alpha=0.25)
    return figure, figure.axes


def _panels(curves: Mapping[str, list[Point]], pairs: Sequence[tuple[str, str]]) -> Figure | None:
    """Plot the curves in a panel for each pair: a setting or a metric across, and a metric up."""
    if not (curves and pairs):
        return None
    figure, panels = _figure(len(pairs))
    for axes, (across, up) in zip(panels, pairs, strict=True):
        for label, points in curves.items():
            shown = [p for p in points if up in p["metrics"] and across in _positions(p)]
            values, errors = ([p["metrics"][up][part] for p in shown] for part in ("value", "sem"))
            places = [_positions(point)[across] for point in shown]
            axes.errorbar(places, values, errors, label=label, marker="o", markersize=3, capsize=2)
        _label(axes, across, up)
    panels[-1].legend(fontsize=8)
    return figure


def _positions(point: Point) -> dict[str, float]:
    return {name: figure["value"] for name, figure in point["metrics"].items()} | point["settings"]


def _label(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=_AXIS_TITLES.get(across, title(across)), ylabel=_AXIS_TITLES.get(up, title(up)))
