"""Turns texts of any length and models' outputs into unit vectors and scores, in float32."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from pragcli.core.devices import precision
from pragcli.core.errors import UserError


def unit_vectors(vectors: Tensor, listener: str) -> Tensor:
    """Return the rows at unit length, or raise `UserError` if they hold NaN or infinity."""
    if not vectors.isfinite().all():
        raise UserError(
            f"The listener {listener} returns NaN or infinity. Its weights are damaged, or it "
            "overflows in float16, which `dtype` bfloat16 or float32 would mend."
        )
    return functional.normalize(vectors.float(), dim=-1)


def similarities(candidates: Sequence[Tensor], sentence: Tensor, scale: float) -> list[float]:
    """Return each candidate's cosine with the sentence, times `scale`."""
    with precision(sentence.device, mixed=False):
        return (scale * torch.stack(list(candidates)) @ sentence).tolist()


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
