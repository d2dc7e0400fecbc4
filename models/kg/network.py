"""The tables, the encoder and the scoring function, put together."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.models.kg.encoder import NeighbourEncoder
from leyden.models.kg.neighbourhoods import Items, Neighbourhoods
from leyden.models.kg.scoring import SCORINGS
from leyden.models.kg.shape import Shape
from leyden.models.kg.tables import RelationTable, Table
from leyden.models.kg.text import Texts

Result = TypeVar("Result")
# Candidates that `both_ends` encodes at a time, which bounds its memory outside training.
_ENCODED_AT_ONCE = 4096


class Encoded(NamedTuple):
    """Queries as vectors, each [queries, dim], with what they attended to."""

    source: Tensor
    relation: Tensor
    query: Tensor
    neighbours: list[Items]
    weights: list[Tensor]


class Network(nn.Module):
    """Scores candidates for queries. The entity table's last row stands for any unknown source."""

    def __init__(self, shape: Shape, texts: Texts | None = None) -> None:
        super().__init__()
        self.shape, self.scoring = shape, SCORINGS[shape.scoring]
        self.entities = Table(shape.entities + 1, shape)
        self.relations = RelationTable(shape)
        self.encoder = None if shape.encoder == "none" else NeighbourEncoder(shape, texts)

    def forward(self, work: Callable[["Network"], Result]) -> Result:
        """Run `work` on this network. Sharded weights are whole only within this call."""
        return work(self)

    def entity_tables(self) -> list[Table]:
        own = self.encoder.entities if self.encoder else None
        return [self.entities] if own is None else [self.entities, own]

    def table_parameters(self) -> list[Tensor]:
        return [each.weight for each in self.modules() if isinstance(each, Table | nn.Embedding)]

    def encode(self, source: Tensor, relation: Tensor, neighbours: list[Items]) -> Encoded:
        """Turn sources and directed relations into queries."""
        rates, relations = self.shape.dropout, self.relations.directed()
        if self.training and rates.source:
            forgotten = torch.rand(source.shape, device=source.device) < rates.source
            source = source.masked_fill(forgotten, self.shape.entities)
        vector = self._entities(source)
        asked = F.dropout(relations.index_select(0, relation), rates.relation, self.training)
        weights: list[Tensor] = []
        if self.encoder is not None:
            vector, weights = self.encoder(vector, asked, neighbours, self.entities, relations)
        return Encoded(vector, asked, self.scoring.query(vector, asked), neighbours, weights)

    def candidates(
        self, entity: Tensor, relation: Tensor, around: Neighbourhoods, source: Tensor | None = None
    ) -> Tensor:
        """Return entities' vectors as answers under directed relations, one for each.

        Only `both_ends` encodes them, and it then hides the edge to any `source` that is given.
        """
        if self.shape.encoder != "both_ends":
            return self._entities(entity)
        back = relation ^ 1
        return self.encode(entity, back, around.around(entity, back, source)).source

    def scores(
        self, query: Tensor, relation: Tensor, around: Neighbourhoods, among: Tensor | None = None
    ) -> Tensor:
        """Score every entity, or those `among`, for each query: [queries, candidates]."""
        count = self.shape.entities
        if self.shape.encoder != "both_ends":
            vectors = self._entities(slice(count) if among is None else among)
            return self.scoring.against_all(query, vectors)
        among = torch.arange(count, device=query.device) if among is None else among
        ordered, order = relation.sort(stable=True)
        distinct, sizes = ordered.unique_consecutive(return_counts=True)
        blocks = []
        for one, queries in zip(distinct, query[order].split(sizes.tolist()), strict=True):
            parts = (
                self.scoring.against_all(queries, self.candidates(x, one.expand(len(x)), around))
                for x in among.split(_ENCODED_AT_ONCE)
            )
            blocks.append(torch.cat(list(parts), 1))
        return torch.cat(blocks).index_select(0, order.argsort())

    def _entities(self, rows: Tensor | slice) -> Tensor:
        return F.dropout(self.entities(rows), self.shape.dropout.entity, self.training)
