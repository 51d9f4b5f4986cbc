"""The literal colour listener (Monroe et al. 2017) scores colours by a quadratic form.

A sentence gives μ and Σ, and a colour f scores -(f - μ)ᵀΣ(f - μ). Less a term that all colours
share, that is a dot product of the two vectors below, as with any trained listener.
"""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

from pragcli.core.text import PAD
from pragcli.items.kinds import COLORS
from pragcli.models.checkpoints import ModelConfig
from pragcli.models.inputs import Inputs
from pragcli.models.nn.fourier import FEATURES, rgb_features
from pragcli.models.nn.lstm import Lstm
from pragcli.models.presets import COLOR_SCHEDULE, in_every_preset
from pragcli.models.specs import ModelSpec


class ColorListenerNet(nn.Module):
    """A bidirectional LSTM that maps a sentence to a Gaussian over colour features."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.words = nn.Embedding(len(config.symbols), config.embedding, padding_idx=PAD)
        self.lstm = Lstm(config.embedding, config.hidden, batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(config.dropout)
        self.mean = nn.Linear(2 * config.hidden, FEATURES)
        self.spread = nn.Linear(2 * config.hidden, FEATURES**2)
        nn.init.normal_(self.words.weight, std=0.1)
        for zero in (self.spread.weight, self.spread.bias):  # Σ starts as the identity
            nn.init.zeros_(zero)

    def gaussians(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Return μ and Σ for each sentence."""
        lengths, words = (tokens != PAD).sum(dim=1).cpu(), self.dropout(self.words(tokens))
        packed = pack_padded_sequence(words, lengths, batch_first=True, enforce_sorted=False)
        summary = self.dropout(self.lstm(packed)[1][0].transpose(0, 1).flatten(1))
        # Scaled down, so that a step moves a score by about as much through Σ as through μ.
        spread = self.spread(summary).view(-1, FEATURES, FEATURES) / FEATURES
        return self.mean(summary), spread + torch.eye(FEATURES, device=tokens.device)

    def sentence_vectors(self, tokens: Tensor) -> Tensor:
        mean, spread = self.gaussians(tokens)
        linear_term = (spread + spread.mT) @ mean[..., None]
        return torch.cat([spread.flatten(1), linear_term.flatten(1)], dim=1)

    def context_vectors(self, inputs: Inputs) -> Tensor:
        assert inputs.features is not None
        colors = rgb_features(inputs.features[inputs.items, -1])
        return torch.cat([-(colors[:, :, None] * colors[:, None]).flatten(1), colors], dim=1)


COLOR_LISTENER = ModelSpec(
    name="listener",
    role="listener",
    network=ColorListenerNet,
    reads={COLORS.name: "colors"},
    class_input="instead",
    sizes=in_every_preset({"embedding": 100, "hidden": 100, "dropout": 0.3}),
    schedules=in_every_preset(COLOR_SCHEDULE),
    needs_distractors=True,
)
