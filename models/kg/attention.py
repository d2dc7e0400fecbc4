"""A2N, "attending to neighbours" (Bansal, Juan, Ravi and McCallum 2019). Start at `forward`."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.models.kg.bags import Bags, Lookup
from leyden.models.kg.config import RELATIONAL, Attention, NetworkConfig
from leyden.models.kg.embeddings import EmbeddingTable, RelationTable
from leyden.models.kg.neighbour_vectors import NeighbourVectors, Projection, total, weighted_sum
from leyden.models.kg.neighbourhoods import NO_HOP, Neighbours
from leyden.models.kg.scoring import Scorer
from leyden.models.kg.text import ConvolutionalEncoder, Texts


class NeighbourAttention(nn.Module):
    """A2N's encoder: an entity's vector for one query, from the neighbours that bear on it."""

    def forward(
        self,
        source: Tensor,  # e_s: [queries, dim]
        relation: Tensor,  # w_r: [queries, dim]
        neighbours: list[Neighbours],  # one entry for each kind: the graph's, and any mentions
        entities: EmbeddingTable,
        relations: Tensor,  # [2 * relations, dim]
        scorer: Scorer,
    ) -> tuple[Tensor, list[Tensor]]:
        """Return h, which is scored in place of e_s, and the attention weights p.

        To answer (s, r, ?), A2N scores each edge (s, r_i, e_i) of the source as if it were the
        answer, and mixes the best into the source's vector. So "where does s live?" can draw on
        the employer of s, and "what does s speak?" on the birthplace.

            n_i = W_n [w_ri; e_i]          a neighbour's vector, from its relation and entity
            a_i = (e_s * w_r) . n_i        how well it answers the query
            p   = softmax(a)               over the neighbours of this one query
            m   = sum_i p_i n_i            the message
            h   = e_s + W_o [e_s; m]       the original code has no residual e_s

        Building every n_i would take a matrix product for each neighbour. But W_n is linear, so
        with x_i = [w_ri; e_i] it is applied twice for each query instead, with the same result:

            a_i = (W_n^T (e_s * w_r)) . x_i            m = W_n (sum_i p_i x_i)

        Nothing is padded on a CPU: all the queries' neighbours lie end to end, along `items`.
        """
        config = self.config
        n = self._neighbour_vectors(neighbours, entities, relations, scorer)  # held as W_n and x_i
        query = self._query(source, relation, scorer)  # e_s * w_r: [queries, dim]
        logits = [vectors.dot(query) for vectors in n]  # a: [items] of each kind
        bags = [vectors.bags for vectors in n]  # which items belong to which query
        weights = attention_weights(config.attention, logits, bags)  # p
        message = weighted_sum(n, weights)  # m: [queries, dim], or 0 with no neighbours
        if config.attention == "sigmoid_bilinear":  # its weights do not sum to 1
            message = message.tanh()
        output = F.linear(torch.cat([source, message], 1), self.output)  # W_o [e_s; m]
        output = F.dropout(output, config.dropout.output, self.training)
        return (source + output if config.residual else output), weights

    def __init__(self, config: NetworkConfig, texts: Texts | None) -> None:
        super().__init__()
        self.config, self.texts = config, texts
        dim, by_relation = config.dim, config.attention == "relation"
        relational, text_dim = config.encoder in RELATIONAL, config.sentence_dim or dim
        self.entities = EmbeddingTable(config.entities, config) if config.neighbour_tables else None
        own_relations = by_relation or (relational and config.neighbour_tables)
        self.relations = RelationTable(config) if own_relations else None
        self.text = ConvolutionalEncoder(config.words, dim, config.text) if config.words else None
        self.edge = _matrix(dim, 2 * dim) if relational and not by_relation else None  # W_n
        self.mention = _matrix(dim, text_dim + dim) if texts and not by_relation else None  # W_t
        self.key = _matrix(dim, 2 * dim) if config.attention == "cosine" else None  # W_q
        self.hops = None
        if config.encoder == "paths":
            self.hops = nn.Parameter(torch.ones(config.path_length, dim))
        self.output = _matrix(dim, 2 * dim)  # W_o
        if config.residual:
            nn.init.zeros_(self.output)  # start as the model with no encoder

    def _query(self, source: Tensor, relation: Tensor, scorer: Scorer) -> Tensor:
        if self.key is not None:
            return F.linear(torch.cat([source, relation], 1), self.key)
        if self.config.attention == "relation":
            return relation
        return scorer.query(source, relation)

    def _neighbour_vectors(
        self,
        neighbours: list[Neighbours],
        entities: EmbeddingTable,
        relations: Tensor,
        scorer: Scorer,
    ) -> list[NeighbourVectors]:
        """Use the network's tables, unless neighbours have their own."""
        entities = self.entities or entities
        relations = relations if self.relations is None else self.relations.directed(scorer)
        vectors = [self._of_one_kind(kind, entities, relations) for kind in neighbours]
        if self.training and (rate := self.config.dropout.neighbour):
            return [kind.with_dropout(rate) for kind in vectors]
        return vectors

    def _of_one_kind(
        self, neighbours: Neighbours, entities: EmbeddingTable, relations: Tensor
    ) -> NeighbourVectors:
        bags, label = neighbours.bags, neighbours.label.clamp(min=0)
        entity = neighbours.entity.clamp(min=0)  # [items, hops]
        if bags.real is None or entities.sparse:
            distinct, entity = entity.unique(return_inverse=True)
            vectors = entities(distinct)
        else:  # the number of distinct entities is not known on the host
            vectors = entities(slice(None))
        ends = [Lookup(bags, vectors, hop.contiguous()) for hop in entity.unbind(1)]
        if neighbours.kind == "entity":  # n_i = e_i
            parts = [Projection(ends[0])]
            return NeighbourVectors(bags, parts, parts)
        table, matrix = relations, self.edge
        if neighbours.kind == "mention":  # a text takes the relation's place, and W_t that of W_n
            distinct, label = label.unique(return_inverse=True)
            table, matrix = self._text_vectors(distinct), self.mention
        labels = [Lookup(bags, table, hop.contiguous()) for hop in label.unbind(1)]
        if matrix is None:  # attention `relation` matches the relations, and pools the entities
            return NeighbourVectors(bags, [Projection(labels[0])], [Projection(ends[0])])
        # W_n [w_ri; e_i] is one half of W_n times w_ri, plus the other half times e_i.
        halves = matrix.split([table.shape[1], self.config.dim], 1)
        parts = []
        for hop, rows in enumerate(zip(labels, ends, strict=True)):
            gate = self.hops[hop] if self.hops is not None and neighbours.kind == "path" else None
            present = neighbours.entity[:, hop] != NO_HOP if hop else None
            parts += [Projection(*pair, gate, present) for pair in zip(rows, halves, strict=True)]
        return NeighbourVectors(bags, parts, parts)

    def _text_vectors(self, directed: Tensor) -> Tensor:
        assert self.texts is not None
        stored = self.texts[directed]
        vectors = stored.to(self.output.dtype) if self.text is None else self.text(stored)
        return F.dropout(vectors, self.config.dropout.text, self.training)


def attention_weights(kind: Attention, logits: list[Tensor], bags: list[Bags]) -> list[Tensor]:
    """Take a softmax, or sigmoids, over each query's neighbours of all kinds together."""
    logits = [each.to(torch.promote_types(each.dtype, torch.float32)) for each in logits]
    logits = [
        each if bag.real is None else each.masked_fill(~bag.real, -torch.inf)
        for each, bag in zip(logits, bags, strict=True)
    ]
    if kind == "sigmoid_bilinear":
        return [each.sigmoid() for each in logits]
    if kind == "sigmoid_avg_bilinear":
        return _normalised([each.sigmoid() for each in logits], bags)
    # Subtracting each query's highest logit keeps exp from overflowing.
    highest = logits[0].new_full((bags[0].count,), torch.finfo(logits[0].dtype).min)
    for each, bag in zip(logits, bags, strict=True):
        highest.scatter_reduce_(0, bag.row, each.detach(), "amax")
    shifted = [each - highest[bag.row] for each, bag in zip(logits, bags, strict=True)]
    return _normalised([each.exp() for each in shifted], bags)


def _normalised(weights: list[Tensor], bags: list[Bags]) -> list[Tensor]:
    pairs = list(zip(weights, bags, strict=True))
    sums = total([bag.total(each) for each, bag in pairs]).clamp(min=1e-6)  # [queries]
    return [each / sums.index_select(0, bag.row) for each, bag in pairs]


def _matrix(rows: int, columns: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(rows, columns)))
