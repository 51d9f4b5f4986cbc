"""Linear layers whose weights are laid out for the CPU once, and not again at every product."""

import platform

import torch
from torch import Tensor, nn

# Some models read a layer's weight for themselves, which a packed one does not allow. These don't.
_MODEL_TYPES = ("idefics3", "smolvlm", "siglip")
_USUAL_ROWS = 64


class PackedLinear(nn.Module):
    """Computes what `nn.Linear` does in float32, through oneDNN.

    It gains most on the few rows of a decoding step, where the usual layer spends more time in
    rearranging its weights than in multiplying.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _USUAL_ROWS)
        self.bias = layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        product = torch.ops.mkldnn._linear_pointwise
        return product(inputs.float(), self.weight, self.bias, "none", [], "")


def pack_for_cpu(network: nn.Module, model_type: str) -> None:
    """Replace a float32 network's linear layers, where that is known to be safe and faster."""
    is_x86 = (
        platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()
    )
    if is_x86 and model_type in _MODEL_TYPES and not torch.is_autocast_enabled("cpu"):
        for parent in [module for module in network.modules() if any(module.children())]:
            for name, child in parent.named_children():
                if type(child) is nn.Linear:
                    setattr(parent, name, PackedLinear(child))
