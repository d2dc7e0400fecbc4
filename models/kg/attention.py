"""Pooling neighbours under attention, without building a vector for each of them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from leyden.models.kg.bags import Bags, Lookup

Attention = Literal["bilinear", "cosine", "sigmoid_bilinear", "sigmoid_avg_bilinear", "relation"]


class Term(NamedTuple):
    """A part of each neighbour's vector: `present * gate * (matrix @ row)`.

    It is linear, so the matrix is applied once to the query's key and once to the pooled rows.
    """

    rows: Lookup
    matrix: Tensor | None = None
    gate: Tensor | None = None
    present: Tensor | None = None

    def dots(self, keys: Tensor) -> Tensor:
        keys = _scaled(keys, self.gate)
        keys = keys if self.matrix is None else keys @ self.matrix
        return _scaled(self.rows.dots(keys), self.present)

    def sums(self, weights: Tensor) -> Tensor:
        return self._projected(self.rows.sums(_scaled(weights, self.present)))

    def vectors(self, dropout: float) -> Tensor:
        """Return [items, dim], with dropout on each item's own copy of its row."""
        present = None if self.present is None else self.present[:, None]
        return _scaled(self._projected(F.dropout(self.rows.vectors(), dropout)), present)

    def _projected(self, rows: Tensor) -> Tensor:
        return _scaled(rows if self.matrix is None else F.linear(rows, self.matrix), self.gate)


class Memory(NamedTuple):
    """Neighbours of one kind: the vectors that a key is matched with, and those pooled."""

    bags: Bags
    keys: list[Term]
    values: list[Term]

    def with_dropout(self, rate: float) -> "Memory":
        """Dropout is not linear, so here each neighbour's vector has to be built."""
        keys = self._dropped(self.keys, rate)
        values = keys if self.values is self.keys else self._dropped(self.values, rate)
        return Memory(self.bags, keys, values)

    def _dropped(self, terms: list[Term], rate: float) -> list[Term]:
        vectors = _added([term.vectors(rate) for term in terms])
        if terms[0].matrix is not None:
            vectors = F.dropout(vectors, rate)
        return [Term(Lookup(self.bags, vectors, torch.arange(len(vectors), device=vectors.device)))]


def pool(kind: Attention, keys: Tensor, memories: Sequence[Memory]) -> tuple[Tensor, list[Tensor]]:
    """Return each query's message, zero if it has no neighbours, and each memory's weights."""
    logits = [_added([term.dots(keys) for term in memory.keys]) for memory in memories]
    logits = [each.to(torch.promote_types(each.dtype, torch.float32)) for each in logits]
    bags = [memory.bags for memory in memories]
    logits = [
        each if bag.real is None else each.masked_fill(~bag.real, -torch.inf)
        for each, bag in zip(logits, bags, strict=True)
    ]
    if kind == "sigmoid_bilinear":
        weights = [each.sigmoid() for each in logits]
    elif kind == "sigmoid_avg_bilinear":
        weights = _normalised([each.sigmoid() for each in logits], bags)
    else:
        highest = logits[0].new_full((len(keys),), torch.finfo(logits[0].dtype).min)
        for each, bag in zip(logits, bags, strict=True):
            highest.scatter_reduce_(0, bag.row, each.detach(), "amax")
        shifted = [each - highest[bag.row] for each, bag in zip(logits, bags, strict=True)]
        weights = _normalised([each.exp() for each in shifted], bags)
    pairs = zip(memories, weights, strict=True)
    message = _added([term.sums(each) for memory, each in pairs for term in memory.values])
    return (message.tanh() if kind == "sigmoid_bilinear" else message), weights


def _normalised(weights: list[Tensor], bags: list[Bags]) -> list[Tensor]:
    pairs = list(zip(weights, bags, strict=True))
    total = _added([bag.total(each) for each, bag in pairs]).clamp(min=1e-6)
    return [each / total.index_select(0, bag.row) for each, bag in pairs]


def _added(tensors: list[Tensor]) -> Tensor:
    return sum(tensors[1:], tensors[0])


def _scaled(tensor: Tensor, factor: Tensor | None) -> Tensor:
    return tensor if factor is None else tensor * factor
