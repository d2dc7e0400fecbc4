"""The discriminator, which names the language of each of the encoder's positions."""

from dataclasses import dataclass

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


class Discriminator(nn.Module):
    """A perceptron over one position at a time. Padding counts in no loss."""

    def __init__(self, settings: DiscriminatorSettings, input_dim: int, languages: int) -> None:
        super().__init__()
        self.settings, self.languages = settings, languages
        sizes = [input_dim, *[settings.hidden_dim] * settings.layers]
        self.hidden = nn.ModuleList(map(nn.Linear, sizes, sizes[1:]))
        self.output = nn.Linear(sizes[-1], languages)

    def forward(self, states: Tensor, learning: bool = False) -> Tensor:
        for layer in self.hidden:
            states = F.dropout(F.leaky_relu(layer(states), 0.2), self.settings.dropout, learning)
        return self.output(states)

    def own_loss(self, by_lang: dict[int, Features]) -> tuple[Tensor, Tensor]:
        """Return its loss and its accuracy over the positions of every language."""
        states = torch.cat([each.states.detach().flatten(0, 1) for each in by_lang.values()])
        joined = Features(states, torch.cat([each.real.flatten() for each in by_lang.values()]))
        langs = torch.cat(
            [torch.full((x.real.numel(),), i, device=states.device) for i, x in by_lang.items()]
        )
        logits = self(states, learning=True).float()
        smoothing = self.settings.smoothing
        losses = F.cross_entropy(logits, langs, reduction="none", label_smoothing=smoothing)
        return joined.mean(losses), joined.mean(logits.argmax(1) == langs)

    def adversarial_loss(self, features: Features, lang: int) -> Tensor:
        """Return the encoder's loss: each position should pass for some other language."""
        shifts = torch.randint_like(features.real, 1, self.languages, dtype=torch.long)
        logits = self(features.states).float().transpose(1, 2)
        wrong = (lang + shifts) % self.languages
        return features.mean(F.cross_entropy(logits, wrong, reduction="none"))
