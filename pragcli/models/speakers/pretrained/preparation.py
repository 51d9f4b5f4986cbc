"""Borrowing a model's own preparation of its inputs, so that a new family needs no code here."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

_GREEDY = {"do_sample": False, "num_beams": 1}


class Prepared(NamedTuple):
    """What `generate` holds just before its first step."""

    model: Any  # the part that writes text, which is the whole model in most families
    input_ids: Tensor
    arguments: dict[str, Any]  # with the encoded photos and the positions


def prepare(model: Any, inputs: Mapping[str, Any]) -> Prepared:
    """Run `generate` up to its decoding loop."""

    def stop(
        model: Any,
        input_ids: Tensor,
        logits_processor: Any,
        stopping_criteria: Any,
        generation_config: Any,
        **arguments: Any,
    ) -> Prepared:
        return Prepared(model, input_ids, arguments)

    return model.generate(
        **inputs, **_GREEDY, use_cache=True, max_new_tokens=1, custom_generate=stop
    )


def logits_after(model: Any, inputs: Mapping[str, Any], tokens: Tensor) -> Tensor:
    """Return the logits that follow `tokens`, from a pass of `generate` that uses no cache."""
    forced = iter([*tokens.tolist(), 0])

    def force(_: Tensor, scores: Tensor) -> Tensor:
        scores = torch.full_like(scores, -torch.inf)
        scores[:, next(forced)] = 0
        return scores

    return model.generate(
        **inputs,
        **_GREEDY,
        use_cache=False,
        max_new_tokens=len(tokens) + 1,
        eos_token_id=[-1],
        logits_processor=[force],
        output_logits=True,
        return_dict_in_generate=True,
    ).logits[-1][0]


def first_set(sources: tuple[Any, ...], *names: str) -> Any:
    """Return the first of the named attributes that one of the configurations sets."""
    values = (getattr(source, name, None) for name in names for source in sources)
    return next((value for value in values if value is not None), None)


def text_configs(model: Any) -> tuple[Any, ...]:
    """Return the configurations that may name a model's special tokens, the most binding first."""
    writer = getattr(model, "language_model", None)
    return (
        getattr(writer, "generation_config", None),
        model.generation_config,
        model.config.get_text_config(decoder=True),
    )
