"""Gated additive attention over the places of a photo's feature grid.

A place's score is Σ weight x tanh(key + query), over all units. Three steps make that cheap:

- tanh(x) is 2 sigmoid(2x) - 1, and softmax ignores the 1.
- sigmoid(k + q) is 1 / (1 + exp(-k) exp(-q)), so each key and query needs one exponential only.
- On a CPU, the sigmoids are computed in blocks that stay in the cache.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from pragcli.core.devices import precision
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.speakers.recurrent import EncoderOutput

_CACHED_NUMBERS = 2**17  # for each thread
_LARGEST_EXPONENT = 80  # float32 overflows at 88, and a sigmoid is flat long before


class Attention(nn.Module):
    """The layer's weights, and its form for decoding, in which a context has several rows."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.width = config.bottleneck or config.channels
        self.narrow = nn.Linear(config.channels, self.width) if config.bottleneck else nn.Identity()
        self.keys = nn.Linear(self.width, config.attention)
        self.query = nn.Linear(config.hidden, config.attention, bias=False)
        self.relevance = nn.Linear(config.attention, 1, bias=False)
        self.gate = nn.Linear(config.hidden, 1)

    def prepare(self, features: Tensor) -> EncoderOutput:
        """Return the grid and its keys, which are computed once for all the steps."""
        # Encoders differ a hundredfold in scale; this lets one learning rate suit them all.
        grid = self.narrow(functional.layer_norm(features, features.shape[1:]))
        return {"grid": grid.to(features.dtype), "keys": self.keys(grid).to(features.dtype)}

    def weights(self, encoded: EncoderOutput, hidden: Tensor) -> Tensor:
        """Return each row's attention over its context's grid, [contexts, rows, places]."""
        keys = encoded["key_exponentials"]
        queries = exponentials(self.query(hidden).to(keys.dtype))
        with precision(keys.device, mixed=False):
            return attention_weights(keys, queries, self.relevance.weight[0])

    def forward(self, encoded: EncoderOutput, hidden: Tensor) -> Tensor:
        weights = self.weights(encoded, hidden) * self.gate(hidden).sigmoid()
        with precision(weights.device, mixed=False):  # casting the grid would cost more
            return weights @ encoded["grid"]


def exponentials(vectors: Tensor) -> Tensor:
    """Return exp(-2x), which is the form in which keys and queries are combined."""
    return (-2 * vectors).clamp_(-_LARGEST_EXPONENT, _LARGEST_EXPONENT).exp_()


def attention_weights(keys: Tensor, queries: Tensor, weight: Tensor) -> Tensor:
    """Return softmax(Σ weight x tanh(key + query)) as [contexts, rows, places].

    It takes the `exponentials` of keys [contexts, places, units] and queries [contexts, rows,
    units].
    """
    scores = keys.new_empty(*queries.shape[:2], keys.shape[1])
    for contexts, rows, block in sigmoid_blocks(keys, queries):
        scores[contexts, rows] = block @ weight
    return (2 * scores).softmax(dim=-1)


def sigmoid_blocks(keys: Tensor, queries: Tensor) -> Iterator[tuple[slice, slice, Tensor]]:
    """Yield sigmoid(2 key + 2 query) for a few contexts and rows at a time, or on a GPU for all."""
    count, width = queries.shape[:2]
    cached_rows = max(1, _CACHED_NUMBERS * torch.get_num_threads() // keys[0].numel())
    rows_per_block = cached_rows if keys.is_cpu else count * width
    contexts_per_block, ones = max(1, rows_per_block // width), keys.new_ones(keys.shape[-1])
    memory = keys.new_empty(0)  # one for all the blocks, unless autograd must keep each
    for first in range(0, count, contexts_per_block):
        contexts = slice(first, first + contexts_per_block)
        for row in range(0, width, rows_per_block):
            rows = slice(row, row + rows_per_block)
            out = None if torch.is_grad_enabled() else memory.resize_(0)
            block = torch.addcmul(
                ones, keys[contexts, None], queries[contexts, rows, None], out=out
            )
            yield contexts, rows, block.reciprocal_()
