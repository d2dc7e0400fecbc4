"""Ranking held-out facts, with a bounded number of scores in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from leyden.models.kg.graph import Graph
from leyden.models.kg.metrics import filtered_ranks
from leyden.models.kg.neighbourhoods import NeighbourSampler
from leyden.models.kg.network import Encoded, Network
from leyden.models.kg.paths.scorer import PathScorer
from leyden.tasks.kg.triples import Queries, RankedQueries

Method = Literal["embeddings", "paths", "both"]


class Scores(NamedTuple):
    """What each model makes of some queries, if it is in use: [queries, candidates]."""

    embeddings: Tensor | None
    paths: Tensor | None

    def mixed(self, path_weight: float) -> Tensor:
        """Return the weighted mean of the two, or the only one, which is not copied."""
        if self.embeddings is not None and self.paths is not None:
            return torch.lerp(self.embeddings, self.paths.to(self.embeddings.dtype), path_weight)
        (only,) = (each for each in self if each is not None)
        return only

    def of(self, rows: Tensor | slice) -> "Scores":
        return Scores(*(None if each is None else each[rows] for each in self))


@dataclass(frozen=True)
class Ranker:
    """Scores queries as evaluation does, by embeddings, by paths or by both.

    Attributes:
        max_scores: The most scores of each model to hold at once, though one query's always are.
        path_weight: The paths' share of a score: 0 without them, and 1 without embeddings.
    """

    network: Network | None
    sampler: NeighbourSampler
    max_scores: int
    paths: PathScorer | None = None
    path_weight: float = 0.0

    @property
    def graph(self) -> Graph:
        return self.sampler.graph

    @property
    def method(self) -> Method:
        return "embeddings" if self.paths is None else "both" if self.network else "paths"

    def encode(self, queries: Queries) -> Encoded:
        """Encode queries. An unseen entity becomes the unknown one, which has no neighbours."""
        assert self.network is not None
        source, relation, target = self.seen(queries)
        neighbours = self.sampler.sample(source, relation, target) if self.network.encoder else []
        return self.network(source, relation, neighbours)

    def scores(self, queries: Queries, among: Tensor | None = None) -> Tensor:
        """Score the seen entities, or some sorted ones. An unseen relation scores all alike."""
        return self.each_models_scores(queries, among).mixed(self.path_weight)

    def each_models_scores(
        self, queries: Queries, among: Tensor | None = None, hide_pair: bool = False
    ) -> Scores:
        """`hide_pair` keeps every edge between a query's ends from the path model."""
        seen, by_paths = self.seen(queries), None
        if self.paths is not None:
            by_paths = self.paths.scores(seen, hide_pair)
            by_paths = by_paths if among is None else by_paths[:, among]
        found = Scores(self._by_embeddings(seen, among) if self.network else None, by_paths)
        for scores in found:
            if scores is not None:
                scores[queries.relation != seen.relation] = 0
        return found

    def ranks(self, batch: RankedQueries, sample: Tensor | None = None) -> Tensor:
        """Return the targets' filtered ranks among all entities, or against a sample of them."""
        parts = self.parts(batch, sample)
        return torch.cat([x.ranks([self.path_weight])[0] for x in parts])

    def parts(self, batch: RankedQueries, sample: Tensor | None = None) -> Iterator["Scored"]:
        """Score a batch, as many queries at a time as `max_scores` allows."""
        width = self.graph.entities if sample is None or self.paths else len(sample)
        step = max(1, self.max_scores // width)
        for start in range(0, len(batch.source), step):
            rows = slice(start, start + step)
            queries = Queries(*(column[rows] for column in batch[:3]))
            mine = (batch.known_row >= start) & (batch.known_row < start + step)
            known = batch.known_row[mine] - start, batch.known_entity[mine]
            if sample is None:
                scores = self.each_models_scores(queries)
                yield Scored(rows, scores, queries.target, *known, batch.entities)
            else:
                yield self._against_sample(rows, queries, *known, sample)

    def seen(self, queries: Queries) -> Queries:
        """Number every unseen entity one past the last, and every unseen relation 0."""
        graph = self.graph
        source, target = (x.clamp(max=graph.entities) for x in (queries.source, queries.target))
        relation = queries.relation.masked_fill(queries.relation >= graph.labels, 0)
        return Queries(source, relation, target)

    def _by_embeddings(self, queries: Queries, among: Tensor | None) -> Tensor:
        network, sampler = self.network, self.sampler
        assert network is not None
        source, relation, target = queries
        query = self.encode(queries).query
        scores = network.scores(query, relation, sampler, among)
        if network.config.encoder == "both_ends":  # where a fact is in training too, hide it
            rows = sampler.graph.hidden_edges(source, relation, target, False).size.nonzero()[:, 0]
            hidden = network.candidates(target[rows], relation[rows], sampler, source[rows])
            column = target[rows] if among is None else torch.searchsorted(among, target[rows])
            scores[rows, column] = network.scoring.against_own(query[rows], hidden).to(scores.dtype)
        return scores

    def _against_sample(
        self, rows: slice, queries: Queries, row: Tensor, known: Tensor, sample: Tensor
    ) -> "Scored":
        """Score the sample and the targets together, and filter out the others' targets."""
        seen = queries.target < self.graph.entities
        among = torch.cat([sample, queries.target[seen]]).unique()
        excluded = (~torch.isin(among, sample)).repeat(len(seen), 1)
        scored = torch.isin(known, among)
        excluded[row[scored], torch.searchsorted(among, known[scored])] = True
        # An unseen target comes after the scored columns, as the one unseen candidate.
        column = torch.searchsorted(among, queries.target)
        row, columns = torch.cat([excluded, torch.ones_like(seen)[:, None]], 1).nonzero().unbind(1)
        scores = self.each_models_scores(queries, among)
        return Scored(rows, scores, column, row, columns, len(among) + 1)


class Scored(NamedTuple):
    """Some `rows` of a batch, scored. `filtered_ranks` describes the other fields."""

    rows: slice
    scores: Scores
    target: Tensor
    known_row: Tensor
    known_entity: Tensor
    entities: int

    def best(self, path_weight: float) -> Tensor:
        """Return each query's first candidate, passing over its true answers but the target."""
        scores = self.scores.mixed(path_weight).clone()
        row, known = self.known_row, self.known_entity
        others = (known != self.target[row]) & (known < scores.shape[1])
        scores[row[others], known[others]] = -torch.inf
        return scores.argmax(1)

    def ranks(self, path_weights: Sequence[float]) -> Tensor:
        """Return [weights, queries]. A lone model's scores are overwritten."""
        found = (filtered_ranks(self.scores.mixed(x), *self[2:]) for x in path_weights)
        return torch.stack(list(found))
