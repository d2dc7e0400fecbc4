"""The discriminator, which names the language of each of the encoder's positions."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.errors import require
from leyden.models.nmt.network import Features


@dataclass(frozen=True)
class DiscriminatorSettings:
    """The discriminator, which exists if `lambda_adversarial` is set.

    Args:
        layers: Hidden layers.
        hidden_dim: Their size.
        dropout: Dropout after each.
        smoothing: Label smoothing of its own loss.
        clip: After each of its steps, clamp its weights to within this of zero; 0 does not.
        optimizer: Its optimizer, whose learning rate stays constant.
    """

    layers: int = 3
    hidden_dim: int = 128
    dropout: float = 0.0
    smoothing: float = 0.0
    clip: float = 0.0
    optimizer: str = "rmsprop,lr=0.0005"

    def __post_init__(self) -> None:
        option = "--model.discriminator"
        require(self.hidden_dim >= 1, f"{option}.hidden_dim must be at least 1.")
        for name in ("layers", "clip"):
            require(getattr(self, name) >= 0, f"{option}.{name} must not be negative.")
        for name in ("dropout", "smoothing"):
            require(0 <= getattr(self, name) < 1, f"{option}.{name} must be from 0 to below 1.")


class Predictions(NamedTuple):
    """The discriminator's answers for every position of one batch of each language."""

    logits: Tensor  # [positions, languages]
    langs: Tensor  # [positions]; the right answers
    mask: Tensor  # [positions]; False at padding


class Discriminator(nn.Module):
    """An MLP over one position at a time. Its two losses are in `module.py`."""

    def __init__(self, settings: DiscriminatorSettings, input_dim: int, languages: int) -> None:
        super().__init__()
        self.settings = settings
        sizes = [input_dim, *[settings.hidden_dim] * settings.layers]
        self.hidden = nn.ModuleList(map(nn.Linear, sizes, sizes[1:]))
        self.output = nn.Linear(sizes[-1], languages)

    def forward(self, states: Tensor, dropout: bool = False) -> Tensor:
        """Return `[..., languages]` logits. Dropout is for the discriminator's own updates."""
        for layer in self.hidden:
            states = F.dropout(F.leaky_relu(layer(states), 0.2), self.settings.dropout, dropout)
        return self.output(states)

    def classify(self, by_lang: dict[int, Features]) -> Predictions:
        """Run over the positions of all languages at once, for an update of its own."""
        states = torch.cat([each.states.flatten(0, 1) for each in by_lang.values()])
        mask = torch.cat([each.mask.flatten() for each in by_lang.values()])
        langs = torch.cat(
            [torch.full((x.mask.numel(),), i, device=states.device) for i, x in by_lang.items()]
        )
        return Predictions(self(states, dropout=True).float(), langs, mask)
