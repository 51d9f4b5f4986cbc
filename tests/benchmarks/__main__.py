"""Prints the table of docs/performance.md. Run it on an idle machine."""

from typing import Annotated

import torch
import typer

from pragcli.core.allocator import reuse_freed_memory
from pragcli.core.devices import resolve_device
from tests.benchmarks import features, pretrained, trained
from tests.benchmarks.timing import Bench

BENCHMARKS = (
    trained.search,
    trained.reranking,
    trained.training,
    features.extraction,
    features.neighbours,
    pretrained.smolvlm,
)


def main(
    only: Annotated[list[str] | None, typer.Argument()] = None,
    device: str = "cpu",
    repeats: int = 3,
):
    reuse_freed_memory()
    bench = Bench(resolve_device(device), repeats)
    rate, threads = bench.best_rate / 1e9, torch.get_num_threads()
    print(f"{device}, {threads} threads, torch {torch.__version__}, {rate:.0f} GFLOP/s at best")
    print("| work | seconds | compared with | seconds | ratio | at most | |")
    print("| --- " * 7 + "|")
    for benchmark in BENCHMARKS:
        if not only or benchmark.__name__ in only:
            for row in benchmark(bench):
                print(row, flush=True)


typer.run(main)
