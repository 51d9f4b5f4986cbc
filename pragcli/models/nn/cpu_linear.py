"""Linear layers for pretrained models on a CPU, which compute through oneDNN."""

import math
import platform
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

from pragcli.core.allocator import discard

# Some models read a layer's weight for themselves, which these layers don't allow. These don't.
MODEL_TYPES = ("idefics3", "smolvlm", "siglip", "blip")

_USUAL_ROWS = 64
_ROTATED_TOGETHER, _WEIGHTS_AT_ONCE = 32, 2**18
# AVX2 adds two products in 16 bits, so one of the factors can have only 7.
_LARGEST_WEIGHT, _LARGEST_INPUT, _INPUT_OFFSET = 63, 127, 128

M = TypeVar("M", bound=nn.Module)
_needed_rows: ContextVar[Tensor | None] = ContextVar("needed_rows", default=None)


def has_onednn(device: torch.device) -> bool:
    """Return whether these layers can compute on a device."""
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return device.type == "cpu" and is_x86 and torch.backends.mkldnn.is_available()


def pack(network: nn.Module) -> None:
    """Lay out the weights of a network's linear layers for the CPU."""
    _replace(network, nn.Linear, lambda layer: PackedLinear(layer.weight.data, layer.bias))


def quantise(network: nn.Module) -> None:
    """Put a network's linear layers in int8, its embeddings in 16 bits and the rest in float32."""
    linear = (layer for layer in network.modules() if type(layer) is nn.Linear)
    readers = Counter(layer.weight.data_ptr() for layer in linear)

    def in_int8(layer: nn.Linear) -> Int8Linear:
        quantised = Int8Linear(layer.weight.data, layer.bias)
        if readers[layer.weight.data_ptr()] == 1:
            discard(layer.weight.data_ptr(), layer.weight.nbytes)
        return quantised

    # These come first, since an output layer may share its weight with one.
    _replace(network, nn.Embedding, _HalfEmbedding)
    _replace(network, nn.Linear, in_int8)
    for module in network.modules():
        # The exact GELU is four times as fast, and differs by far less than int8 does.
        if type(getattr(module, "activation_fn", None)).__name__ == "GELUTanh":
            module.activation_fn = nn.GELU()
    for tensor in [*network.parameters(), *network.buffers()]:  # so that the file is let go
        dtype = torch.float32 if tensor.is_floating_point() else tensor.dtype
        tensor.data = tensor.to(dtype, copy=True)


def _replace(network: nn.Module, kind: type[M], replacement: Callable[[M], nn.Module]) -> None:
    """Replace each layer of a kind, one at a time so that memory is freed."""
    for parent in [module for module in network.modules() if any(module.children())]:
        for name in [name for name, child in parent.named_children() if type(child) is kind]:
            setattr(parent, name, replacement(getattr(parent, name).requires_grad_(False)))


@contextmanager
def only_rows(needed: Tensor | None) -> Iterator[None]:
    """Have these layers compute only some rows of their flattened input, and zero the rest."""
    token = _needed_rows.set(needed)
    try:
        yield
    finally:
        _needed_rows.reset(token)


class _HalfEmbedding(nn.Module):
    def __init__(self, layer: nn.Embedding) -> None:
        super().__init__()
        self.weight = layer.weight.data.to(torch.bfloat16, copy=True)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.weight[tokens].float()


class _CpuLinear(nn.Module, ABC):
    @abstractmethod
    def product(self, rows: Tensor) -> Tensor: ...

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        if (needed := _needed_rows.get()) is None:
            return self.product(rows).unflatten(0, inputs.shape[:-1])
        computed = self.product(rows[needed])
        outputs = computed.new_zeros(len(rows), computed.shape[1]).index_copy_(0, needed, computed)
        return outputs.unflatten(0, inputs.shape[:-1])


class PackedLinear(_CpuLinear):
    """Computes what `nn.Linear` does, from weights that are laid out for the CPU once.

    It gains most on the few rows of a decoding step, where the usual layer spends more time in
    rearranging its weights than in multiplying.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
        self._bias = bias

    def product(self, rows: Tensor) -> Tensor:
        product = torch.ops.mkldnn._linear_pointwise
        return product(rows.to(self._packed.dtype), self._packed, self._bias, "none", [], "")


class Int8Linear(_CpuLinear):
    """Computes what `nn.Linear` does to within about 2%, by multiplying 8-bit integers.

    A few very large inputs would leave no precision for the rest. So inputs and weights are both
    rotated first, which spreads them evenly and leaves the product as it is. Each row has a scale
    of its own, so that a result never depends on the rest of its batch.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        rounded = torch.empty(weight.shape, dtype=torch.int8)
        self._scales, self._offsets = torch.empty(2, len(weight))
        self._zero_points = torch.zeros(len(weight), dtype=torch.long)
        step = max(1, _WEIGHTS_AT_ONCE // weight.shape[1])  # which fit the CPU's cache
        for first in range(0, len(weight), step):
            part = slice(first, first + step)
            scaled, scales = _rotated(weight[part], _LARGEST_WEIGHT)
            rounded[part], self._scales[part] = scaled.round_(), scales[:, 0]
            self._offsets[part] = -_INPUT_OFFSET * scaled.sum(dim=1) * scales[:, 0]
        self._packed = torch.ops.onednn.qlinear_prepack(rounded, [_USUAL_ROWS, weight.shape[1]])
        self._bias = None if bias is None else bias.to(torch.float32, copy=True)

    def product(self, rows: Tensor) -> Tensor:
        scaled, scales = _rotated(rows, _LARGEST_INPUT)
        unsigned = scaled.add_(_INPUT_OFFSET + 0.5).to(torch.uint8)  # which rounds down
        weights = (self._packed, self._scales, self._zero_points, self._offsets)
        outputs = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, 0, *weights, 1.0, 0, torch.float32, "none", [], ""
        )
        if self._bias is None:
            return outputs.mul_(scales)
        return torch.addcmul(self._bias, outputs, scales, out=outputs)


def _rotated(rows: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    """Return the rotated rows, scaled to reach `largest`, and what each was divided by."""
    size = math.gcd(rows.shape[1], _ROTATED_TOGETHER)
    rotated = _rotation(size).product(rows.reshape(-1, size)).view(rows.shape)
    extremes = torch.maximum(rotated.amax(dim=1, keepdim=True), -rotated.amin(dim=1, keepdim=True))
    scales = extremes.clamp_(min=1e-12) / largest
    return rotated.mul_(1 / scales), scales


@cache
def _rotation(size: int) -> PackedLinear:
    """Return the orthogonal Hadamard transform of a size that is a power of two."""
    return PackedLinear(torch.tensor(hadamard(size) / math.sqrt(size), dtype=torch.float32), None)
