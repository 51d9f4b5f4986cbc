"""Reads whole sentences after a prompt in one pass, and gives what the model made of each token."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from pragcli.models.speakers.pretrained.caches import forked
from pragcli.models.speakers.pretrained.tree import TreeState


class TokenReading(NamedTuple):
    """Holds a row for each token of a sentence."""

    log_prob: Tensor
    entropy: Tensor  # of the distribution from which it came
    best_log_prob: Tensor  # of the likeliest token in its place
    hidden: Tensor  # the state of one layer, once the token has been read


@torch.inference_mode()
def read_sentences(
    start: TreeState, sentences: Sequence[Sequence[int]], layer: int
) -> list[TokenReading]:
    """Read sentences after the one prompt of `start`. What several begin with is read once."""
    prefixes = list(dict.fromkeys(tuple(s[: n + 1]) for s in sentences for n in range(len(s))))
    places = {prefix: place for place, prefix in enumerate(prefixes)}
    device = start.log_probs.device
    tokens, lengths, parents = torch.tensor(
        [(prefix[-1], len(prefix), places.get(prefix[:-1], -1) + 1) for prefix in prefixes],
        device=device,
    ).T
    sees = [[own[: len(other)] == other for other in prefixes] for own in prefixes]
    prompt = start.visible[0].expand(len(prefixes), -1)
    visible = torch.cat([prompt, torch.tensor(sees, device=device)], dim=1)
    output = start.model(
        input_ids=tokens[None],
        cache=forked(start.cache),
        position_ids=start.position + lengths,
        attention_mask=start.masks(visible[None]),
        output_hidden_states=True,
    )
    log_probs = torch.cat([start.log_probs[0], output.logits[0].float().log_softmax(dim=-1)])
    entropies = -(log_probs.exp() * log_probs).sum(dim=-1)
    columns = (
        log_probs[parents, tokens],
        entropies[parents],
        log_probs.amax(dim=-1)[parents],
        output.hidden_states[layer][0].float(),
    )
    paths = ([places[tuple(s[: n + 1])] for n in range(len(s))] for s in sentences)
    return [TokenReading(*(column[path].cpu() for column in columns)) for path in paths]
