"""Reads a text that is longer than an encoder takes in windows, so that none of it is lost."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def encode_in_windows(
    texts: Sequence[str], fits: Callable[[str], bool], encode: Callable[[list[str]], Tensor]
) -> Tensor:
    """Return a float32 vector for each text: the mean of its windows', weighted by their length."""
    windows = [_windows(text, fits) for text in texts]
    vectors = encode([window for each in windows for window in each]).float()
    means = []
    for each, rows in zip(windows, vectors.split(list(map(len, windows))), strict=True):
        lengths = rows.new_tensor([[max(1, len(window))] for window in each])
        means.append((rows * (lengths / lengths.sum())).sum(dim=0))
    return torch.stack(means)


def _windows(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Halve a text until every part fits, between words if it has several."""
    if len(text) < 2 or fits(text):
        return [text]
    words = text.split()
    parts, gap = (words, " ") if len(words) > 1 else (list(text), "")
    middle = len(parts) // 2
    return [*_windows(gap.join(parts[:middle]), fits), *_windows(gap.join(parts[middle:]), fits)]
