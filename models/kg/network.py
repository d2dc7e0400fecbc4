"""The tables, the encoder and the scorer, put together."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.models.kg.attention import NeighbourAttention
from leyden.models.kg.config import NetworkConfig
from leyden.models.kg.embeddings import EmbeddingTable, RelationTable
from leyden.models.kg.neighbourhoods import Neighbours, NeighbourSampler
from leyden.models.kg.scoring import SCORERS
from leyden.models.kg.text import Texts

# Candidates that `both_ends` encodes at a time, which bounds its memory outside training.
_ENCODED_AT_ONCE = 4096


class Encoded(NamedTuple):
    """Queries as vectors, with what they attended to. `Outputs` describes the fields."""

    source: Tensor
    relation: Tensor
    query: Tensor
    neighbours: list[Neighbours]
    attention: list[Tensor]


class Network(nn.Module):
    """Encodes queries, and scores candidate answers for them.

    Attributes:
        entities: Its last row stands for any unknown source.
        encoder: A2N's attention, if there is any.
        scoring: The scorer. No other part keeps a reference to it, so one assignment replaces it.
    """

    def __init__(self, config: NetworkConfig, texts: Texts | None = None) -> None:
        super().__init__()
        self.config = config
        self.entities = EmbeddingTable(config.entities + 1, config)
        self.relations = RelationTable(config)
        self.encoder = None if config.encoder == "none" else NeighbourAttention(config, texts)
        self.scoring = SCORERS[config.scoring]()

    def forward(self, source: Tensor, relation: Tensor, neighbours: list[Neighbours]) -> Encoded:
        """Turn the numbers of sources and of directed relations, each [queries], into queries."""
        rates, relations = self.config.dropout, self.directed_relations()
        if self.training and rates.source:
            unknown = torch.rand(source.shape, device=source.device) < rates.source
            source = source.masked_fill(unknown, self.config.entities)
        h = self._entities(source)  # [queries, dim]
        w_r = F.dropout(relations.index_select(0, relation), rates.relation, self.training)
        attention: list[Tensor] = []
        if self.encoder is not None:
            h, attention = self.encoder(h, w_r, neighbours, self.entities, relations, self.scoring)
        return Encoded(h, w_r, self.scoring.query(h, w_r), neighbours, attention)

    def candidates(
        self,
        entity: Tensor,
        relation: Tensor,
        sampler: NeighbourSampler,
        source: Tensor | None = None,
    ) -> Tensor:
        """Return entities' vectors as answers under directed relations, one for each.

        Only `both_ends` encodes them, and it then hides the edge to any `source` that is given.
        """
        if self.config.encoder != "both_ends":
            return self._entities(entity)
        back = relation ^ 1
        return self(entity, back, sampler.sample(entity, back, source)).source

    def scores(
        self,
        query: Tensor,
        relation: Tensor,
        sampler: NeighbourSampler,
        among: Tensor | None = None,
    ) -> Tensor:
        """Score every entity, or those `among`, for each query: [queries, candidates]."""
        count = self.config.entities
        if self.config.encoder != "both_ends":
            vectors = self._entities(slice(count) if among is None else among)
            return self.scoring(query, vectors)
        among = torch.arange(count, device=query.device) if among is None else among
        ordered, order = relation.sort(stable=True)
        distinct, sizes = ordered.unique_consecutive(return_counts=True)
        blocks = []
        for one, queries in zip(distinct, query[order].split(sizes.tolist()), strict=True):
            parts = (
                self.scoring(queries, self.candidates(x, one.expand(len(x)), sampler))
                for x in among.split(_ENCODED_AT_ONCE)
            )
            blocks.append(torch.cat(list(parts), 1))
        return torch.cat(blocks).index_select(0, order.argsort())

    def scores_of_vectors(self, source: Tensor, relation: Tensor) -> Tensor:
        """Score every entity as an export's reader would, with no encoder: [queries, entities]."""
        query = self.scoring.query(self.entities(source), self.directed_relations()[relation])
        return self.scoring(query, self.entities(slice(self.config.entities)))

    def relation_scores(self, source: Tensor, target: Tensor) -> Tensor:
        """Score every directed relation as the link of each pair: [pairs, 2 * relations].

        The sources are not encoded, since the encoder has to be told the relation.
        """
        ends = self.entities(source), self.entities(target)
        return self.scoring.relations_between(*ends, self.directed_relations())

    def directed_relations(self) -> Tensor:
        """Return [2 * relations, dim]: row 2r asks for a tail, and row 2r + 1 for a head."""
        return self.relations.directed(self.scoring)

    def entity_tables(self) -> list[EmbeddingTable]:
        own = self.encoder.entities if self.encoder else None
        return [self.entities] if own is None else [self.entities, own]

    def table_parameters(self) -> list[Tensor]:
        return [x.weight for x in self.modules() if isinstance(x, EmbeddingTable | nn.Embedding)]

    def _entities(self, rows: Tensor | slice) -> Tensor:
        return F.dropout(self.entities(rows), self.config.dropout.entity, self.training)
