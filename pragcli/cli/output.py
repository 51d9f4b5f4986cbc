"""Results on stdout. Users' text is never read as markup."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from pragcli.decoding.settings import flag

Facts = dict[str, Any]

_TITLES = {
    "cider_d": "CIDEr-D",
    "bleu4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "meteor": "METEOR",
    "spice": "SPICE",
    "issue_f1": "issue F1",
    "log_prob": "nats/token",
}
_PROXY_NOTE = (
    "The references are proxies: human captions that a model picked. "
    "These figures can't be compared with the paper's."
)


def print_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    if title:
        print(title)
    console.print(table)


def print_scores(scores: Facts) -> None:
    comparison, rows = scores.get("comparison", {}), []
    for name, figure in _figures(scores).items():
        rows.append([_TITLES.get(name, name), f"{figure['value']:.2f}", f"{figure['sem']:.2f}"])
        if name in comparison:
            texts = ("{baseline:.2f}", "{difference:+.2f}", "{low:+.2f} to {high:+.2f}", "{p:.3f}")
            rows[-1] += [text.format(**comparison[name]) for text in texts]
    compared = ["baseline", "difference", "95% interval", "p"] if comparison else []
    print_table(["metric", "value", "standard error", *compared], rows)
    _print_signature(scores["n"], scores["signature"])


def print_results(results: dict[str, Facts]) -> None:
    figures = {row: _figures(scores) for row, scores in results.items()}
    names = list(dict.fromkeys(name for row in figures.values() for name in row))
    rows = [[row, *(_figure(n, found.get(n)) for n in names)] for row, found in figures.items()]
    print_table(["", *(_TITLES.get(name, name) for name in names)], rows)
    for count, signature in dict.fromkeys((s["n"], s["signature"]) for s in results.values()):
        _print_signature(count, signature)


def print_sweep(sweep: Facts) -> None:
    points, best = sweep["points"], sweep["best"]
    varied = [k for k, v in best["settings"].items() if any(p["settings"][k] != v for p in points)]
    names = [name for name in best["metrics"] if name not in ("bleu4", "rouge_l")]
    rows = [
        [
            *(point["settings"][name] for name in varied),
            *(_figure(name, point["metrics"][name]) for name in names),
            "best" if point == best else "",
        ]
        for point in points
    ]
    header = [*(flag(name)[2:] for name in varied), *(_TITLES.get(n, n) for n in names), ""]
    title = f"{sweep['method']} on {sweep['trials']} {sweep['split']}, by {sweep['choose_by']}"
    print_table(header, rows, title)
    _print_signature(sweep["count"], sweep["signature"])
    print()


def _figures(scores: Facts) -> Facts:
    fluency = scores.get("log_prob_per_token")
    return scores["metrics"] | ({"log_prob": fluency} if fluency else {})


def _figure(name: str, figure: Facts | None) -> str:
    digits = 2 if name == "log_prob" else 1
    return f"{figure['value']:.{digits}f} ±{figure['sem']:.{digits}f}" if figure else ""


def _print_signature(count: int, signature: str) -> None:
    print(f"n={count}  {signature}")
    if "references:proxy" in signature:
        print(_PROXY_NOTE)
