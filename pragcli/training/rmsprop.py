"""RMSprop in one pass over the weights, for which PyTorch has no kernel of its own."""

from typing import Any

import torch
from torch.optim.adam import adam

_LATE_STEP = 1e6  # by then Adam's correction for its first steps is exactly 1


class FusedRMSprop(torch.optim.RMSprop):
    """Plain RMSprop is Adam with no momentum and no correction, so Adam's fused kernel serves."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            weights = [weight for weight in group["params"] if weight.grad is not None]
            gradients = [weight.grad for weight in weights]
            for weight in weights:
                if not self.state[weight]:
                    self.state[weight].update(
                        step=torch.zeros(()), square_avg=torch.zeros_like(weight)
                    )
            adam(
                weights,
                gradients,
                exp_avgs=gradients,  # with no momentum, the average gradient is the gradient
                exp_avg_sqs=[self.state[weight]["square_avg"] for weight in weights],
                max_exp_avg_sqs=[],
                state_steps=[weight.new_full((), _LATE_STEP) for weight in weights],
                fused=True,
                amsgrad=False,
                beta1=0.0,
                beta2=group["alpha"],
                lr=group["lr"],
                weight_decay=0.0,
                eps=group["eps"],
                maximize=False,
            )
