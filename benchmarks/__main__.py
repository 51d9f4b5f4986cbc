"""Prints the table of docs/performance.md. Run it on an idle machine."""

from typing import Annotated

import typer

from benchmarks import features, pretrained, trained
from benchmarks.timing import Bench
from pragcli.core.allocator import reuse_freed_memory
from pragcli.core.devices import resolve_device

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
    chosen = [each for each in BENCHMARKS if not only or each.__name__ in only]
    Bench(resolve_device(device), repeats).print_table(chosen)


typer.run(main)
