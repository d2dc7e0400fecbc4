"""Neighbours' vectors, kept as linear maps of table rows so that they need never be built.

`attention.py` says why. Shapes: `items` counts the neighbours of all of a batch's queries.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from leyden.models.kg.bags import Bags, Lookup


class Projection(NamedTuple):
    """One summand of each neighbour's vector: `present * gate * (matrix @ row)`.

    Attributes:
        rows: Each neighbour's row of one table: an entity's, a relation's or a text's.
        matrix: The columns of W_n that multiply that row, [dim, row's size].
        gate: A path's learned weights for this hop, [dim].
        present: Which paths are long enough to have this hop, [items].
    """

    rows: Lookup
    matrix: Tensor | None = None
    gate: Tensor | None = None
    present: Tensor | None = None

    def dot(self, query: Tensor) -> Tensor:
        """q . (W x_i) = (W^T q) . x_i, so the matrix is applied once for each query."""
        query = _scaled(query, self.gate)
        query = query if self.matrix is None else query @ self.matrix
        return _scaled(self.rows.dots(query), self.present)

    def weighted_sum(self, weights: Tensor) -> Tensor:
        """sum_i p_i (W x_i) = W (sum_i p_i x_i), and so likewise."""
        return self._projected(self.rows.sums(_scaled(weights, self.present)))

    def vectors(self, dropout: float) -> Tensor:
        """Return [items, dim], with dropout on each item's own copy of its row."""
        present = None if self.present is None else self.present[:, None]
        return _scaled(self._projected(F.dropout(self.rows.vectors(), dropout)), present)

    def _projected(self, rows: Tensor) -> Tensor:
        return _scaled(rows if self.matrix is None else F.linear(rows, self.matrix), self.gate)


class NeighbourVectors(NamedTuple):
    """Neighbours of one kind, as attention's keys and values, each a sum of projections.

    Keys and values are the same vectors, except under `--model.attention relation`.
    """

    bags: Bags
    keys: list[Projection]
    values: list[Projection]

    def dot(self, query: Tensor) -> Tensor:
        """Multiply each neighbour's key by its own query, [queries, dim], giving [items]."""
        return total([key.dot(query) for key in self.keys])

    def with_dropout(self, rate: float) -> "NeighbourVectors":
        """Dropout is not linear, so here each neighbour's vector has to be built."""
        keys = self._dropped(self.keys, rate)
        values = keys if self.values is self.keys else self._dropped(self.values, rate)
        return NeighbourVectors(self.bags, keys, values)

    def _dropped(self, parts: list[Projection], rate: float) -> list[Projection]:
        vectors = total([part.vectors(rate) for part in parts])
        if parts[0].matrix is not None:
            vectors = F.dropout(vectors, rate)
        each = torch.arange(len(vectors), device=vectors.device)
        return [Projection(Lookup(self.bags, vectors, each))]


def weighted_sum(vectors: list[NeighbourVectors], weights: list[Tensor]) -> Tensor:
    """Add up each query's values of every kind, under [items] weights, giving [queries, dim]."""
    pairs = zip(vectors, weights, strict=True)
    return total([value.weighted_sum(each) for kind, each in pairs for value in kind.values])


def total(tensors: list[Tensor]) -> Tensor:
    return sum(tensors[1:], tensors[0])


def _scaled(tensor: Tensor, factor: Tensor | None) -> Tensor:
    return tensor if factor is None else tensor * factor
