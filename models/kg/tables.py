"""The vectors of entities and of relations."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.models.kg.scoring import SCORINGS
from leyden.models.kg.shape import Shape


class Table(nn.Module):
    """A vector for each row.

    Attributes:
        sparse: Give the gradient only for the rows that were looked up.
    """

    def __init__(self, rows: int, shape: Shape) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(rows, shape.dim))
        if shape.init_scale is None:
            nn.init.xavier_uniform_(self.weight)
        else:
            nn.init.normal_(self.weight, std=shape.init_scale)
        self.tanh, self.sparse = shape.tanh, False

    def forward(self, rows: Tensor | slice) -> Tensor:
        if isinstance(rows, slice):
            found = self.weight[rows]
        else:
            found = F.embedding(rows, self.weight, sparse=self.sparse)
        return found.tanh() if self.tanh else found


class RelationTable(Table):
    """A vector for each directed relation. In a reverse graph, one row serves both directions."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape.relations * (2 if shape.inverse else 1), shape)
        self.reverse = None if shape.inverse else SCORINGS[shape.scoring].reverse

    def directed(self) -> Tensor:
        """Return [2 * relations, dim]."""
        vectors = self(slice(None))
        if self.reverse is None:
            return vectors
        return torch.stack([vectors, self.reverse(vectors)], 1).flatten(0, 1)
