"""Vectors for the texts that mention two entities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.errors import require
from leyden.tasks.kg.triples import INVERSE_WORD, PAD, both_ways


@dataclass(frozen=True)
class TextSettings:
    """The convolutional encoder of mentions.

    Attributes:
        widths: The numbers of words that its convolutions span.
        filters: Filters of each width.
        activation: Applied to each filter's output.
    """

    widths: tuple[int, ...] = (3, 5, 7)
    filters: int = 64
    activation: Literal["tanh", "relu"] = "tanh"

    def __post_init__(self) -> None:
        require(min(self.widths, default=0) >= 1, "--model.text.widths must each be at least 1.")
        require(self.filters >= 1, "--model.text.filters must be at least 1.")


class Texts:
    """The mentions in the vocabularies. Text t is 2t read forwards, and 2t + 1 backwards.

    Precomputed sentence vectors have no backward reading.
    """

    def __init__(self, vocabs: Mapping[str, Any]) -> None:
        self.mentions: Tensor = vocabs["mentions"]
        self.precomputed = "sentence_vectors" in vocabs
        self._stored: Tensor = vocabs["sentence_vectors" if self.precomputed else "texts"]
        self.width = self._stored.shape[1]

    def edges(self) -> Tensor:
        """Return [edges, 3] rows of source, directed text and target."""
        return both_ways(self.mentions)[: len(self.mentions) if self.precomputed else None]

    def __getitem__(self, directed: Tensor) -> Tensor:
        """Return sentence vectors, or padded words with a mark before each backward text."""
        self._stored = self._stored.to(directed.device)
        rows = self._stored[directed // 2]
        if self.precomputed:
            return rows
        backward = F.pad(rows, (1, 0), value=INVERSE_WORD)
        return torch.where(directed[:, None] % 2 == 1, backward, F.pad(rows, (0, 1), value=PAD))


class ConvolutionalEncoder(nn.Module):
    """Convolutions over word vectors, each filter's maximum, and an affine map."""

    def __init__(self, words: int, dim: int, settings: TextSettings) -> None:
        super().__init__()
        self.words = nn.Embedding(words, dim)
        self.convolutions = nn.ModuleList(
            nn.Conv1d(dim, settings.filters, width) for width in settings.widths
        )
        self.output = nn.Linear(len(settings.widths) * settings.filters, dim)
        self.activation = getattr(torch, settings.activation)
        self.widths = settings.widths
        for name, parameter in self.convolutions.named_parameters():
            if name.endswith("weight"):
                nn.init.trunc_normal_(parameter)
            else:
                nn.init.constant_(parameter, 0.1)
        nn.init.xavier_uniform_(self.words.weight)
        nn.init.xavier_uniform_(self.output.weight)
        nn.init.constant_(self.output.bias, 0.01)

    def forward(self, words: Tensor) -> Tensor:
        """Encode [texts, length] words. The amount of padding changes nothing."""
        words = F.pad(words.long(), (0, max(0, max(self.widths) - words.shape[1])), value=PAD)
        real = words != PAD
        length = real.sum(1, keepdim=True)
        vectors = (self.words(words) * real[..., None]).transpose(1, 2)
        features = []
        for width, convolution in zip(self.widths, self.convolutions, strict=True):
            windows = convolution(vectors)  # [texts, filters, positions]
            position = torch.arange(windows.shape[2], device=words.device)
            # A text narrower than the filter keeps its one, partly empty, window.
            past_end = position > (length - width).clamp(min=0)
            features.append(windows.masked_fill(past_end[:, None], -torch.inf).amax(2))
        # Both activations only rise, so they may follow the maximum.
        return self.output(self.activation(torch.cat(features, 1))) * (length > 0)
