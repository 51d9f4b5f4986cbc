"""Formats scores as tables for the terminal, the report, spreadsheets and papers."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pragcli.data.tables import table_text

Facts = dict[str, Any]

_TITLES = {
    "cider_d": "CIDEr-D",
    "bleu4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "meteor": "METEOR",
    "spice": "SPICE",
    "issue_f1": "issue F1",
    "dice": "Dice",
    "chair_s": "CHAIRs ↓",
    "chair_i": "CHAIRi ↓",
    "clip_score": "CLIPScore",
    "ref_clip_score": "RefCLIPScore",
    "log_prob": "nats/token",
}
PROXY_NOTE = (
    "The references are proxies: human captions that a model picked. "
    "These figures can't be compared with the paper's."
)


def title(metric: str) -> str:
    return _TITLES.get(metric, metric.replace("_", " "))


def figures(scores: Facts) -> Facts:
    """Return a result's metrics, with its log-probability per token if it has one."""
    fluency = scores.get("log_prob_per_token")
    return scores["metrics"] | ({"log_prob": fluency} if fluency else {})


def with_error(metric: str, figure: Facts | None) -> str:
    """Return a value and its standard error as text, such as "49.3 ±0.7"."""
    digits = 2 if metric == "log_prob" else 1
    return f"{figure['value']:.{digits}f} ±{figure['sem']:.{digits}f}" if figure else ""


def results_table(results: Mapping[str, Facts]) -> tuple[list[str], list[list[str]]]:
    """Return the header, and a row for each result and for each of its groups of trials."""
    measured = _rows(results)
    names = _metrics(measured)
    rows = [
        [row, str(scores["n"]), *(with_error(name, figures(scores).get(name)) for name in names)]
        for row, scores in measured.items()
    ]
    header = ["", "n", *map(title, names)]
    intervals = [scores["metrics"].get("accuracy", {}) for scores in measured.values()]
    if any("low" in interval for interval in intervals):
        header.append("95% interval")
        for cells, interval in zip(rows, intervals, strict=True):
            cells.append("{low:.1f} to {high:.1f}".format(**interval) if "low" in interval else "")
    return header, rows


def exports(results: Mapping[str, Facts]) -> dict[str, str]:
    """Return the results as CSV, Markdown and LaTeX, by file name."""
    from tabulate import tabulate

    header, rows = results_table(results)
    options: Facts = {"disable_numparse": True, "colalign": ["left"] + ["right"] * len(header[1:])}
    escaped = [[re.sub(r"[\\|*_`<>\[\]&~]", r"\\\g<0>", cell) for cell in row] for row in rows]
    signatures = sorted({scores["signature"] for scores in results.values()})
    # A brace keeps LaTeX from reading a row's leading [ or * as an argument of the line break.
    latex = re.sub(r"(?m)^ (?=[\[*])", "{}", tabulate(rows, header, "latex", **options))
    return {
        "results.csv": table_text(Path("results.csv"), _numbers(_rows(results))),
        "results.md": tabulate(escaped, header, "pipe", **options)
        + "\n\n"
        + "".join(f"    {signature}\n" for signature in signatures),
        "results.tex": "".join(f"% {signature}\n" for signature in signatures)
        + latex.replace("±", r"$\pm$").replace("↓", r"$\downarrow$")
        + "\n",
    }


def _rows(results: Mapping[str, Facts]) -> dict[str, Facts]:
    rows = {}
    for row, scores in results.items():
        rows[row] = scores
        for group, part in scores.get("groups", {}).items():
            rows[f"{row}: {group}"] = part | {"signature": scores["signature"]}
    return rows


def _metrics(rows: Mapping[str, Facts]) -> list[str]:
    return list(dict.fromkeys(name for scores in rows.values() for name in figures(scores)))


def _numbers(rows: Mapping[str, Facts]) -> list[Facts]:
    bounded = any("low" in scores["metrics"].get("accuracy", {}) for scores in rows.values())
    ends = ("low", "high") if bounded else ()
    return [
        {"row": row, "n": scores["n"]}
        | {
            column: figures(scores).get(name, {}).get(part)
            for name in _metrics(rows)
            for column, part in ((name, "value"), (f"{name}_sem", "sem"))
        }
        | {f"accuracy_{end}": scores["metrics"].get("accuracy", {}).get(end) for end in ends}
        | {"signature": scores["signature"]}
        for row, scores in rows.items()
    ]
