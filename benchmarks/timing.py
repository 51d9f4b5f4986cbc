"""Timing rivals side by side, and the machine's best rate for matrix products."""

import statistics
import time
from dataclasses import dataclass
from functools import cached_property

import torch


@dataclass(frozen=True)
class Row:
    work: str
    seconds: float
    rival: str
    rival_seconds: float
    most: float  # the target, as the largest allowed ratio of the two

    def __str__(self):
        ratio = self.seconds / self.rival_seconds
        verdict = "met" if ratio <= self.most else "missed"
        cells = (self.work, f"{self.seconds:.2f}", self.rival, f"{self.rival_seconds:.2f}")
        return f"| {' | '.join(cells)} | {ratio:.2f} | {self.most:.2f} | {verdict} |"


@dataclass(frozen=True)
class Bench:
    device: torch.device
    repeats: int
    preset: str = "paper"  # the size of the trained speaker

    def print_table(self, benchmarks):
        rate, threads = self.best_rate / 1e9, torch.get_num_threads()
        name = (
            torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else self.device
        )
        print(f"{name}, {threads} threads, torch {torch.__version__}, {rate:.0f} GFLOP/s at best\n")
        print("| work | seconds | compared with | seconds | ratio | at most | |")
        print("| --- " * 7 + "|")
        for benchmark in benchmarks:
            for row in benchmark(self):
                print(row, flush=True)

    def race(self, *rivals):
        """Each rival's median seconds and last result. They take turns, so drift hits all alike."""
        seconds, results = [[] for _ in rivals], [None] * len(rivals)
        for _ in range(self.repeats):
            for place, rival in enumerate(rivals):
                started = self._now()
                results[place] = rival()
                seconds[place].append(self._now() - started)
        return list(map(statistics.median, seconds)), results

    @cached_property
    def best_rate(self):
        """Floating-point operations a second in a large float32 product, at best."""
        matrix, times = torch.randn(4096, 4096, device=self.device), []
        for _ in range(5):
            started = self._now()
            matrix @ matrix
            times.append(self._now() - started)
        return 2 * 4096**3 / min(times)

    def _now(self):
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()
