"""Computes CLIPScore and RefCLIPScore (Hessel et al. 2021) from unit vectors."""

from collections.abc import Sequence

import numpy as np

from pragcli.metrics.uncertainty import Measure

_WEIGHT = 2.5


def clip_score(photos: np.ndarray, captions: np.ndarray) -> Measure:
    """Return the mean of 2.5 max(cos(photo, caption), 0). Both are [trials, size]."""
    return Measure(_WEIGHT * (photos * captions).sum(axis=1, dtype=float).clip(min=0))


def ref_clip_score(
    photos: np.ndarray, captions: np.ndarray, references: Sequence[np.ndarray]
) -> Measure:
    """Return the harmonic mean of each CLIPScore and the highest cosine to a reference."""
    fits = clip_score(photos, captions).rows
    pairs = zip(captions, references, strict=True)
    nearest = np.array([(each @ caption).max(initial=0) for caption, each in pairs], dtype=float)
    return Measure(2 * fits * nearest / np.maximum(fits + nearest, np.finfo(float).tiny))
