"""An LSTM that is safe under mixed precision."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence


class Lstm(nn.LSTM):
    """It stays in float32. Under autocast, cuDNN takes float16, and some CPUs have no kernel."""

    def forward(self, inputs: Tensor | PackedSequence, state: Any = None) -> Any:
        if not torch.is_autocast_enabled(device := self.all_weights[0][0].device.type):
            return super().forward(inputs, state)
        with torch.autocast(device, enabled=False):
            return super().forward(inputs.float(), state and tuple(part.float() for part in state))
