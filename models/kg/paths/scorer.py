"""Scoring every entity by a trained path model."""

import torch
from torch import Tensor

from leyden.models.kg.graph import Graph
from leyden.models.kg.paths.network import PathNetwork
from leyden.models.kg.paths.profiles import hiding_changes, profile_scores
from leyden.models.kg.paths.tracing import Tracer
from leyden.tasks.kg.triples import Queries

_SEARCHES_AT_ONCE = 32  # more would only overflow a CPU's cache
_KEPT_SCORES = 2**26


class PathScorer:
    """Lasts while the weights stay the same, since it keeps each relation's profile scores.

    Attributes:
        trained_on_pairs: Training hid every edge between a query's ends.
    """

    def __init__(self, network: PathNetwork, graph: Graph, trained_on_pairs: bool) -> None:
        self.network, self.graph, self.trained_on_pairs = network, graph, trained_on_pairs
        self._profiles: dict[int, Tensor] = {}

    def scores(self, queries: Queries, hide_pair: bool = False) -> Tensor:
        """Return [queries, entities]. A target one past the last entity hides nothing."""
        adjacency = self.graph.adjacency
        scores = torch.stack([self._profile(label) for label in queries.relation.tolist()])
        for start in range(0, len(scores), _SEARCHES_AT_ONCE):
            part = Queries(*(column[start : start + _SEARCHES_AT_ONCE] for column in queries))
            reached = self.network(adjacency, part, hide_pair)
            hiding = hiding_changes(adjacency, reached.profile_weights, part, hide_pair)
            for (row, entity), added in (reached[:2], hiding):
                seen = entity < self.graph.entities
                places = (start + row) * self.graph.entities + entity
                scores.view(-1).index_add_(0, places[seen], added[seen])
        return scores

    def traced(self, query: Queries) -> tuple[Tensor, Tracer]:
        """Return the scores of a single query with no target, and their paths, from one search."""
        tracer = self.tracer(query)
        last = tracer.steps[-1]
        nodes, added, _ = self.network.read_out(last.hop.nodes, last.after, query.relation)
        return self._profile(int(query.relation)).index_add(0, nodes.entity, added), tracer

    def tracer(self, query: Queries, hide_pair: bool = False) -> Tracer:
        return Tracer(self.network, self.graph.adjacency, query, hide_pair)

    def _profile(self, label: int) -> Tensor:
        if label not in self._profiles:
            if len(self._profiles) * self.graph.entities >= _KEPT_SCORES:
                del self._profiles[next(iter(self._profiles))]
            relation = torch.tensor([label], device=self.graph.triples.device)
            weights = self.network.profiles(self.network.queries[relation], relation)
            self._profiles[label] = profile_scores(self.graph.adjacency, weights)[0]
        return self._profiles[label]
