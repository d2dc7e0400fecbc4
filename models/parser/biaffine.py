"""A second opinion on each word's head: biaffine scores of all pairs (Dozat and Manning 2017)."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.models.parser.words import Words
from leyden.nn.dropout import Dropout
from leyden.tasks.parser.batches import starts_of


class BiaffineScorer(nn.Module):
    """Its loss shows an encoder every rival head at once, where an action shows it one."""

    def __init__(self, width: int, dim: int, dropout: float) -> None:
        super().__init__()
        self.roles, self.dropout = nn.Linear(width, 2 * dim), Dropout(dropout)
        self.query = nn.Linear(dim, dim)
        self.root = nn.Parameter(torch.randn(1, dim) / 4)

    def forward(self, words: Words) -> Tensor:
        """Return `[words, longest + 1]` log-probabilities of the root and each word as the head."""
        assert words.context is not None
        lengths = words.lengths
        as_dependent, as_head = self.dropout(self.roles(self.dropout(words.context)).relu()).chunk(
            2, 1
        )
        places = np.arange(lengths.max() + 1)
        real = places <= lengths[:, None]
        padded = words.tensor(
            np.where(real & (places > 0), starts_of(lengths)[:, None] + places, 0)
        )
        queries, keys = (
            F.embedding(padded, torch.cat([self.root.to(each.dtype), each]))
            for each in (self.query(as_dependent), as_head)
        )
        scores = (queries @ keys.mT).float() / keys.size(2) ** 0.5
        scores = scores.masked_fill(words.tensor(~real[:, None]), -torch.inf).flatten(0, 1)
        return F.embedding(words.tensor(np.flatnonzero(real & (places > 0))), scores).log_softmax(1)
