"""Gated additive attention over the places of a photo's feature grid.

A place's score is Σ weight x tanh(key + query), over all units. Three steps make that cheap:

- tanh(x) is 2 sigmoid(2x) - 1, and softmax ignores the 1.
- sigmoid(k + q) is 1 / (1 + exp(-k) exp(-q)), so a CPU needs one exponential for each key and
  query, and none for their pairs.
- A CPU computes the sigmoids in blocks that stay in its cache.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from pragcli.core.devices import precision
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.speakers.recurrent import EncoderOutput

_CACHED_NUMBERS = 2**17  # for each thread
# Past 44, exp(2x) overflows. A query is clamped to 40, and tanh(40 - 30) is already 1.
_LARGEST_KEY, _LARGEST_QUERY = 30, 40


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
        queries, weight = self.query(hidden), self.relevance.weight[0]
        with precision(weight.device, mixed=False):
            return attention_weights(encoded, queries.to(weight.dtype), weight)

    def forward(self, encoded: EncoderOutput, hidden: Tensor) -> Tensor:
        weights = self.weights(encoded, hidden) * self.gate(hidden).sigmoid()
        with precision(weights.device, mixed=False):  # casting the grid would cost more
            return weights @ encoded["grid"]


def prepared_keys(keys: Tensor) -> EncoderOutput:
    """Return keys [contexts, places, units] in the fastest form that is exact."""
    if keys.is_cpu and max(keys.amax(), -keys.amin()) <= _LARGEST_KEY:
        return {"key_exponentials": (-2 * keys).exp_()}
    return {"doubled_keys": 2 * keys}


def attention_weights(keys: EncoderOutput, queries: Tensor, weight: Tensor) -> Tensor:
    """Return softmax(Σ weight x tanh(key + query)) as [contexts, rows, places].

    It takes `prepared_keys`, and queries [contexts, rows, units] for the first contexts.
    """
    scores = [block @ weight for _, block in sigmoid_blocks(keys, queries)]
    by_row = torch.cat([each.flatten(0, 1) for each in scores])
    return (2 * by_row).softmax(dim=-1).unflatten(0, queries.shape[:2])


def sigmoid_blocks(prepared: EncoderOutput, queries: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Yield some contexts with sigmoid(2 key + 2 query) for some of their rows, in order."""
    count, width = queries.shape[:2]
    if factored := "key_exponentials" in prepared:
        keys = prepared["key_exponentials"][:count]
        queries = (-2 * queries.clamp(-_LARGEST_QUERY, _LARGEST_QUERY)).exp_()
    else:
        keys, queries = prepared["doubled_keys"][:count], 2 * queries
    cached_rows = max(1, _CACHED_NUMBERS * torch.get_num_threads() // keys[0].numel())
    rows_per_block = cached_rows if keys.is_cpu else count * width
    contexts_per_block, ones = max(1, rows_per_block // width), keys.new_ones(keys.shape[-1])
    memory = keys.new_empty(0)  # one for all the blocks, unless autograd must keep each
    for first in range(0, count, contexts_per_block):
        contexts = slice(first, first + contexts_per_block)
        for row in range(0, width, rows_per_block):
            pair = keys[contexts, None], queries[contexts, row : row + rows_per_block, None]
            out = None if torch.is_grad_enabled() else memory.resize_(0)
            if factored:
                yield contexts, torch.addcmul(ones, *pair, out=out).reciprocal_()
            else:
                yield contexts, torch.add(*pair, out=out).sigmoid_()
