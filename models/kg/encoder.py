"""A2N's encoder (Bansal et al. 2019): an entity's vector for one query, from its neighbours."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.models.kg.attention import Memory, Term, pool
from leyden.models.kg.bags import Lookup
from leyden.models.kg.neighbourhoods import NO_HOP, Items
from leyden.models.kg.scoring import SCORINGS
from leyden.models.kg.shape import LABELLED, Shape
from leyden.models.kg.tables import RelationTable, Table
from leyden.models.kg.text import ConvolutionalEncoder, Texts


class NeighbourEncoder(nn.Module):
    """Computes W_o [e_s; m], where the message m pools the neighbours that fit the query."""

    def __init__(self, shape: Shape, texts: Texts | None) -> None:
        super().__init__()
        self.shape, self.texts = shape, texts
        dim, by_relation = shape.dim, shape.attention == "relation"
        labelled, text_dim = shape.encoder in LABELLED, shape.sentence_dim or dim
        self.entities = Table(shape.entities, shape) if shape.neighbour_tables else None
        own_relations = by_relation or (labelled and shape.neighbour_tables)
        self.relations = RelationTable(shape) if own_relations else None
        self.text = ConvolutionalEncoder(shape.words, dim, shape.text) if shape.words else None
        self.edge = _matrix(dim, 2 * dim) if labelled and not by_relation else None  # W_n
        self.mention = _matrix(dim, text_dim + dim) if texts and not by_relation else None  # W_t
        self.key = _matrix(dim, 2 * dim) if shape.attention == "cosine" else None  # W_q
        self.hops = None
        if shape.encoder == "paths":
            self.hops = nn.Parameter(torch.ones(shape.path_length, dim))
        self.output = _matrix(dim, 2 * dim)  # W_o
        if shape.residual:
            nn.init.zeros_(self.output)  # start as the model with no encoder

    def forward(
        self,
        source: Tensor,
        relation: Tensor,
        neighbours: list[Items],
        entities: Table,
        relations: Tensor,
    ) -> tuple[Tensor, list[Tensor]]:
        """Return the sources' new vectors, and the weights of each kind of neighbour.

        Args:
            source: The sources' own vectors, [queries, dim].
            relation: The queries' relation vectors, [queries, dim].
            neighbours: What the queries attend to.
            entities: The network's table, used unless neighbours have their own.
            relations: The network's directed relation vectors, likewise.
        """
        shape = self.shape
        entities = self.entities or entities
        relations = relations if self.relations is None else self.relations.directed()
        memories = [self._memory(items, entities, relations) for items in neighbours]
        if self.training and shape.dropout.neighbour:
            memories = [memory.with_dropout(shape.dropout.neighbour) for memory in memories]
        message, weights = pool(shape.attention, self._keys(source, relation), memories)
        output = F.linear(torch.cat([source, message], 1), self.output)
        output = F.dropout(output, shape.dropout.output, self.training)
        return (source + output if shape.residual else output), weights

    def _keys(self, source: Tensor, relation: Tensor) -> Tensor:
        if self.key is not None:
            return F.linear(torch.cat([source, relation], 1), self.key)
        if self.shape.attention == "relation":
            return relation
        return SCORINGS[self.shape.scoring].query(source, relation)

    def _memory(self, items: Items, entities: Table, relations: Tensor) -> Memory:
        bags, label = items.bags, items.label.clamp(min=0)
        entity = items.entity.clamp(min=0)
        if bags.real is None or entities.sparse:
            distinct, entity = entity.unique(return_inverse=True)
            vectors = entities(distinct)
        else:  # the number of distinct entities is not known on the host
            vectors = entities(slice(None))
        ends = [Lookup(bags, vectors, hop.contiguous()) for hop in entity.unbind(1)]
        if items.kind == "entity":
            terms = [Term(ends[0])]
            return Memory(bags, terms, terms)
        table, matrix = relations, self.edge
        if items.kind == "mention":
            distinct, label = label.unique(return_inverse=True)
            table, matrix = self._text_vectors(distinct), self.mention
        labels = [Lookup(bags, table, hop.contiguous()) for hop in label.unbind(1)]
        if matrix is None:
            return Memory(bags, [Term(labels[0])], [Term(ends[0])])
        halves = matrix.split([table.shape[1], self.shape.dim], 1)
        terms = []
        for hop, rows in enumerate(zip(labels, ends, strict=True)):
            gate = self.hops[hop] if self.hops is not None and items.kind == "path" else None
            present = items.entity[:, hop] != NO_HOP if hop else None
            terms += [Term(*pair, gate, present) for pair in zip(rows, halves, strict=True)]
        return Memory(bags, terms, terms)

    def _text_vectors(self, directed: Tensor) -> Tensor:
        assert self.texts is not None
        stored = self.texts[directed]
        vectors = stored.to(self.output.dtype) if self.text is None else self.text(stored)
        return F.dropout(vectors, self.shape.dropout.text, self.training)


def _matrix(rows: int, columns: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, columns)))
