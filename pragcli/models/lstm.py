"""An LSTM that is safe under mixed precision."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence


class Lstm(nn.LSTM):
    """On CUDA it stays in float32, as autocast would take float16, whose gradients underflow."""

    def forward(self, inputs: Tensor | PackedSequence, state: Any = None) -> Any:
        if not torch.is_autocast_enabled("cuda"):
            return super().forward(inputs, state)
        with torch.autocast("cuda", enabled=False):
            return super().forward(inputs.float(), state and tuple(part.float() for part in state))
