"""The state of a decoder-only model, in which all the captions of a context share one cache."""

from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from pragcli.decoding.frontier import first_equal
from pragcli.models.nn.cpu_linear import only_rows
from pragcli.models.speakers.pretrained.caches import forked

_GROUPED_ATTENTION = "pragcli_grouped_sdpa"


@dataclass(frozen=True)
class TreeState:
    """A context's rows share one cache, which only grows; a mask says what each row may see.

    So the prompt is stored once a context and not once a row, and reordering copies no keys.
    """

    model: Any
    cache: Any
    visible: Tensor  # [contexts, rows, cached tokens]
    position: Tensor  # [..., contexts, 1] of the last token; some models have several axes
    log_probs: Tensor

    def select(self, contexts: Tensor) -> "TreeState":
        return TreeState(
            self.model,
            forked(self.cache, contexts),
            self.visible[contexts],
            self.position[..., contexts, :],
            self.log_probs[contexts],
        )

    def advance(self, parents: Tensor, tokens: Tensor) -> "TreeState":
        (count, rows), device = tokens.shape, tokens.device
        contexts, own = (
            torch.arange(count, device=device)[:, None],
            torch.arange(rows, device=device),
        )
        # A row that repeats an earlier one of its context takes that one's keys and its result.
        first = first_equal(parents * self.log_probs.shape[-1] + tokens)
        itself = first[..., None] == own
        visible, position = (
            torch.cat([self.visible[contexts, parents], itself], dim=-1),
            self.position + 1,
        )
        inputs = self.model.prepare_inputs_for_generation(
            tokens,
            cache=forked(self.cache),
            position_ids=position.expand(*position.shape[:-1], rows),
            use_cache=True,
        )
        has_repeats = tokens.is_cpu and not torch.equal(first, own.expand_as(first))
        with only_rows((first == own).flatten().nonzero()[:, 0] if has_repeats else None):
            output = self.model(**inputs | {"attention_mask": self.masks(visible)})
        logits = output.logits[contexts, first] if has_repeats else output.logits
        log_probs = logits.float().log_softmax(dim=-1).to(device)
        return replace(
            self, cache=output.cache, visible=visible, position=position, log_probs=log_probs
        )

    def masks(self, visible: Tensor) -> Tensor | dict[str, Tensor]:
        """Return the mask, or one for each kind of layer if some see only the latest tokens."""

        def additive(allowed: Tensor) -> Tensor:
            return torch.where(allowed, 0, -torch.inf).to(self.model.dtype)[:, None]

        config = self.model.config.get_text_config()
        window = getattr(config, "sliding_window", None)
        if not window or visible.shape[-1] <= window:
            return additive(visible)
        age = visible.sum(dim=-1, keepdim=True) - visible.cumsum(dim=-1)
        latest = additive(visible & (age < window))
        if getattr(config, "layer_types", None):
            return {"full_attention": additive(visible), "sliding_attention": latest}
        return latest


def attend_by_groups(model: Any) -> None:
    """Keep a model from copying its keys for each head that shares them, as a mask makes it."""
    config = model.config.get_text_config()
    shared = getattr(config, "num_key_value_heads", None) not in (None, config.num_attention_heads)
    if shared and config._attn_implementation == "sdpa":
        AttentionInterface.register(_GROUPED_ATTENTION, _grouped_attention)
        AttentionMaskInterface.register(_GROUPED_ATTENTION, sdpa_mask)
        config._attn_implementation = _GROUPED_ATTENTION


def _grouped_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **options: Any
) -> tuple[Tensor, None]:
    """Treat the heads that share keys as further queries of one head."""
    if attention_mask is None or attention_mask.shape[1] != 1:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    groups = query.shape[1] // key.shape[1]
    folded = query.unflatten(1, (-1, groups)).flatten(2, 3)
    mask = attention_mask.repeat(1, 1, groups, 1)
    ungrouped: Any = SimpleNamespace(is_causal=False)
    output, _ = sdpa_attention_forward(ungrouped, folded, key, value, mask, **options)
    return output.unflatten(1, (groups, -1)).permute(0, 2, 3, 1, 4).flatten(2, 3), None
