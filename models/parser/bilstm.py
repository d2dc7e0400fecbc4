"""A BiLSTM that tags, and gives each word a context (Kiperwasser and Goldberg 2016)."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.models.parser.config import NetworkConfig
from leyden.models.parser.embedding import DropoutRates, Embedding
from leyden.models.parser.words import NOT_WORDS, Words
from leyden.nn.dropout import Dropout
from leyden.nn.recurrent import LSTM
from leyden.tasks.parser.batches import starts_of


class PretrainedInput(nn.Module):
    """Standardises a text encoder's vectors, and projects them to a size that a CPU can afford."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int, dim: int, dropout: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.dropout, self.project, self.norm = (
            Dropout(dropout),
            nn.Linear(width, dim),
            nn.LayerNorm(dim),
        )

    def forward(self, vectors: Tensor) -> Tensor:
        standard = ((vectors.float() - self.mean) / self.spread).to(self.project.weight.dtype)
        return self.norm(self.project(self.dropout(standard)))


class BiLSTM(nn.Module):
    """A tag's score is the sum of its parts', so that rare tags learn from common ones."""

    parts: Tensor

    def __init__(self, config: NetworkConfig, dropout: DropoutRates) -> None:
        super().__init__()
        assert config.bilstm is not None
        self.settings = settings = config.bilstm
        self.tables = nn.ModuleList(
            Embedding(config.lexicons[each], settings.dim, dropout) for each in config.inputs
        )
        self.inputs, width = config.inputs, 2 * settings.hidden_dim
        sizes = [settings.dim] + [width] * (settings.layers - 1)
        self.pretrained: PretrainedInput | None = None
        if config.text_encoder is not None:
            dim = config.pretrained.dim  # its vectors meet the full dropout after the projection
            self.pretrained = PretrainedInput(config.text_encoder.width, dim, dropout.vector / 2)
            sizes[0] += dim
        self.onward, self.backward = (
            nn.ModuleList(LSTM(size, settings.hidden_dim) for size in sizes) for _ in range(2)
        )
        self.norm = nn.LayerNorm(settings.dim)
        self.dropout = Dropout(dropout.vector)
        self.register_buffer("parts", torch.tensor(config.tagset.parts()))
        self.part_scores = nn.Linear(width, self.parts.size(1), bias=False)
        self.tag_bias = nn.Parameter(torch.zeros(len(config.tagset)))

    def forward(self, words: Words, vectors: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return `[words, tags]` scores and `[words, width]` contexts, given any text encoder's."""
        looked_up = zip(self.tables, self.inputs, strict=True)
        summed = sum(table(words.ids(each)[NOT_WORDS:]) for table, each in looked_up)
        states, directions = self.norm(summed), _layouts(words)
        if self.pretrained is not None:
            states = torch.cat([states, self.pretrained(vectors).to(states.dtype)], 1)
        for depth, pair in enumerate(zip(self.onward, self.backward, strict=True), 1):
            inputs = self.dropout(states)
            states = torch.cat(
                [_run(x, inputs, *way) for x, way in zip(pair, directions, strict=True)], 1
            )
            if depth == self.settings.tag_layer:
                scores = F.linear(self.part_scores(self.dropout(states)), self.parts, self.tag_bias)
        return scores, states


def _layouts(words: Words) -> list[tuple[Tensor, Tensor]]:
    """For each direction, return the word in each padded place, and each word's place.

    Padding always comes last, so it changes nothing. Packed sequences would forgo oneDNN's LSTM.
    """
    lengths, count = words.lengths, len(words.lengths)
    sentence = np.repeat(np.arange(count), lengths)
    onward = np.arange(len(words)) - starts_of(lengths)[sentence]
    layouts = []
    for time in (onward, lengths[sentence] - 1 - onward):
        padded = np.zeros((lengths.max(), count), dtype=np.int64)
        padded[time, sentence] = np.arange(len(words))
        layouts.append((words.tensor(padded), words.tensor(time * count + sentence)))
    return layouts


def _run(lstm: nn.Module, inputs: Tensor, padded: Tensor, places: Tensor) -> Tensor:
    outputs, _ = lstm(F.embedding(padded, inputs))
    return F.embedding(places, outputs.flatten(0, 1))
