"""Ranking held-out facts, with a bounded number of scores in memory."""

from dataclasses import dataclass

import torch
from torch import Tensor

from leyden.models.kg.metrics import filtered_ranks
from leyden.models.kg.neighbourhoods import NeighbourSampler
from leyden.models.kg.network import Encoded, Network
from leyden.tasks.kg.triples import Queries, RankedQueries


@dataclass(frozen=True)
class Ranker:
    """Scores queries as evaluation does.

    Attributes:
        max_scores: The most scores to hold at once, though one query's always are.
    """

    network: Network
    sampler: NeighbourSampler
    max_scores: int

    def encode(self, queries: Queries) -> Encoded:
        """Encode queries. An unseen entity becomes the unknown one, which has no neighbours."""
        source, relation, target = self._seen(queries)
        neighbours = self.sampler.sample(source, relation, target) if self.network.encoder else []
        return self.network(source, relation, neighbours)

    def scores(self, queries: Queries, among: Tensor | None = None) -> Tensor:
        """Score the seen entities, or some sorted ones. An unseen relation scores all alike."""
        network, sampler = self.network, self.sampler
        source, relation, target = self._seen(queries)
        query = self.encode(queries).query
        scores = network.scores(query, relation, sampler, among)
        if network.config.encoder == "both_ends":  # where a fact is in training too, hide it
            rows = sampler.graph.hidden_edges(source, relation, target, False).size.nonzero()[:, 0]
            hidden = network.candidates(target[rows], relation[rows], sampler, source[rows])
            column = target[rows] if among is None else torch.searchsorted(among, target[rows])
            scores[rows, column] = network.scoring.against_own(query[rows], hidden).to(scores.dtype)
        scores[queries.relation != relation] = 0
        return scores

    def ranks(self, batch: RankedQueries, sample: Tensor | None = None) -> Tensor:
        """Return the targets' filtered ranks among all entities, or against a sample of them."""
        width = self.network.config.entities if sample is None else len(sample)
        step = max(1, self.max_scores // width)
        parts = []
        for start in range(0, len(batch.source), step):
            queries = Queries(*(column[start : start + step] for column in batch[:3]))
            mine = (batch.known_row >= start) & (batch.known_row < start + step)
            known = batch.known_row[mine] - start, batch.known_entity[mine]
            if sample is None:
                scores = self.scores(queries)
                parts.append(filtered_ranks(scores, queries.target, *known, batch.entities))
            else:
                parts.append(self._sampled_ranks(queries, *known, sample))
        return torch.cat(parts)

    def _sampled_ranks(
        self, queries: Queries, row: Tensor, known: Tensor, sample: Tensor
    ) -> Tensor:
        """Score the sample and the targets together, and filter out the others' targets."""
        seen = queries.target < self.network.config.entities
        among = torch.cat([sample, queries.target[seen]]).unique()
        excluded = (~torch.isin(among, sample)).repeat(len(seen), 1)
        scored = torch.isin(known, among)
        excluded[row[scored], torch.searchsorted(among, known[scored])] = True
        # An unseen target comes after the scored columns, as the one unseen candidate.
        column = torch.searchsorted(among, queries.target)
        excluded = torch.cat([excluded, torch.ones_like(seen)[:, None]], 1)
        scores = self.scores(queries, among)
        rows, columns = excluded.nonzero().unbind(1)
        return filtered_ranks(scores, column, rows, columns, len(among) + 1)

    def _seen(self, queries: Queries) -> Queries:
        config = self.network.config
        source, target = (x.clamp(max=config.entities) for x in (queries.source, queries.target))
        relation = queries.relation.masked_fill(queries.relation >= 2 * config.relations, 0)
        return Queries(source, relation, target)
