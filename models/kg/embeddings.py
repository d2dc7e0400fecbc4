"""The vectors of entities and of relations."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.models.kg.config import NetworkConfig
from leyden.models.kg.scoring import Scorer


class EmbeddingTable(nn.Module):
    """A vector for each row.

    Attributes:
        sparse: Give the gradient only for the rows that were looked up.
    """

    def __init__(self, rows: int, config: NetworkConfig) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(rows, config.dim))
        if config.init_scale is None:
            nn.init.xavier_uniform_(self.weight)
        else:
            nn.init.normal_(self.weight, std=config.init_scale)
        self.tanh, self.sparse = config.tanh, False

    def forward(self, rows: Tensor | slice) -> Tensor:
        if isinstance(rows, slice):
            found = self.weight[rows]
        else:
            found = F.embedding(rows, self.weight, sparse=self.sparse)
        return found.tanh() if self.tanh else found


class RelationTable(EmbeddingTable):
    """A vector for each directed relation. In a reverse graph, one row serves both directions."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config.relations * (2 if config.inverse else 1), config)
        self.inverse = config.inverse

    def directed(self, scorer: Scorer) -> Tensor:
        """Return [2 * relations, dim]."""
        vectors = self(slice(None))
        if self.inverse:
            return vectors
        return torch.stack([vectors, scorer.reverse(vectors)], 1).flatten(0, 1)
