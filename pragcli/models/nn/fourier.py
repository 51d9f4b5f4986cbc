"""Compute the Fourier features of colours (Monroe et al. 2017)."""

import math

import torch
from torch import Tensor

FEATURES = 54


def fourier(points: Tensor) -> Tensor:
    """Return the real and imaginary parts of exp(-2πi(jx + ky + lz)), for j, k, l in 0, 1, 2."""
    steps = torch.arange(3, device=points.device, dtype=points.dtype)
    phases = -2 * math.pi * (points[..., None, :] * torch.cartesian_prod(*[steps] * 3)).sum(dim=-1)
    return torch.cat([phases.cos(), phases.sin()], dim=-1)


def rgb_features(hsl: Tensor) -> Tensor:
    """Return the listener's features, those of RGB / 2. `hsl` is in degrees and percent."""
    hue, saturation, lightness = _unit_hsl(hsl)
    turn = (hsl.new_tensor([0, 8, 4]) + 12 * hue) % 12
    reach = saturation * lightness.minimum(1 - lightness)
    return fourier((lightness - reach * (turn - 3).minimum(9 - turn).clamp(-1, 1)) / 2)


def hsv_features(hsl: Tensor) -> Tensor:
    """Return the speaker's features, those of (H, S / 2, V / 2)."""
    hue, saturation, lightness = _unit_hsl(hsl)
    value = lightness + saturation * lightness.minimum(1 - lightness)
    saturation = 2 * (value - lightness) / value.clamp(min=1e-9)
    return fourier(torch.cat([hue, saturation / 2, value / 2], dim=-1))


def _unit_hsl(hsl: Tensor) -> tuple[Tensor, ...]:
    """Return hue, saturation and lightness, each scaled to the range from 0 to 1."""
    return (hsl / hsl.new_tensor([360, 100, 100])).chunk(3, dim=-1)
