"""The trivial answer, relation-wise frequency, and how far a model's ranks lead it."""

import math

import torch
from torch import Tensor

from leyden import ranks
from leyden.models.kg.graph import Graph
from leyden.protocols import Comparison
from leyden.tasks.kg.triples import Queries, RankedQueries, both_ways

_UNSEEN = -1  # a count below any other, since the model too ranks unseen entities last


class RelationFrequency:
    """Scores a candidate by how often it answers the relation in training, whatever the source.

    Ranks are counted in sorted lists, which spares a score for every query and entity.

    Args:
        sample: The only candidates, if they are not all the entities.
    """

    def __init__(self, graph: Graph, sample: Tensor | None = None) -> None:
        self.entities, self.sample = graph.entities, sample
        _, relation, target = both_ways(graph.triples).unbind(1)
        keys = relation.long() * self.entities + target
        self._keys, self._counts = keys.unique(return_counts=True)
        self._stride = int(self._counts.max()) + 1
        by_count = self._keys // self.entities * self._stride + self._counts
        self._by_count = by_count[self._is_candidate(self._keys % self.entities)].sort().values

    def rivals(self, batch: RankedQueries) -> tuple[Tensor, Tensor]:
        """Return how many wrong answers score above each target, and how many tie with it."""
        count = self._count(batch.relation, batch.target)
        seen = self.entities if self.sample is None else len(self.sample)
        candidates = batch.entities if self.sample is None else seen

        def above(level: Tensor) -> Tensor:
            first = batch.relation * self._stride
            end = torch.searchsorted(self._by_count, first + self._stride)
            found = end - torch.searchsorted(self._by_count, first + level, right=True)
            return found.masked_fill(level == _UNSEEN, seen).masked_fill(
                level < _UNSEEN, candidates
            )

        better = above(count)
        tied = above(count - 1) - better
        ranked = self._is_candidate(batch.known_entity)
        row, answer = batch.known_row[ranked], batch.known_entity[ranked]
        lead = self._count(batch.relation[row], answer) - count[row]
        better -= torch.bincount(row[lead > 0], minlength=len(count))
        return better, tied - torch.bincount(row[lead == 0], minlength=len(count))

    def _count(self, relation: Tensor, entity: Tensor) -> Tensor:
        keys = relation * self.entities + entity
        at = torch.searchsorted(self._keys, keys).clamp(max=len(self._keys) - 1)
        counts = self._counts[at] * (self._keys[at] == keys)
        return counts.masked_fill(entity >= self.entities, _UNSEEN)

    def _is_candidate(self, entity: Tensor) -> Tensor:
        if self.sample is None:
            return torch.ones_like(entity, dtype=torch.bool)
        return torch.isin(entity, self.sample)


class Lead:
    """Compares a model's reciprocal ranks with the baseline's, query by query.

    The baseline has many ties, and the reciprocal of a tie's mean rank is less than a random order
    of it would earn. Mere noise would win that difference, so here the baseline is credited it.
    """

    def __init__(self) -> None:
        self._rows: list[tuple[int, int, float, float]] = []

    def add(self, batch: Queries, found: Tensor, better: Tensor, tied: Tensor) -> None:
        first, places = better.cpu().double() + 1, tied.cpu().double() + 1
        # The mean of 1 / rank over those places: digamma(n + 1) is 1 + 1/2 + ... + 1/n + constant.
        expected = ((first + places).digamma() - first.digamma()) / places
        ends = batch.source.minimum(batch.target), batch.source.maximum(batch.target)
        self._rows += zip(*(x.tolist() for x in (*ends, 1 / found, expected)), strict=True)

    def comparisons(self, metric: str) -> list[Comparison]:
        """Return the one for all that was added. Every rank must call it."""
        rows = sorted(row for part in ranks.gather(self._rows) for row in part)
        if not rows:
            return []
        score, baseline = (math.fsum(row[at] for row in rows) / len(rows) for at in (2, 3))
        # A fact's two queries, and its mirror's, succeed or fail together: they are one draw.
        residuals: dict[tuple[int, int], float] = {}
        for low, high, ours, theirs in rows:
            residuals[low, high] = residuals.get((low, high), 0) + ours - theirs - score + baseline
        pairs, squares = len(residuals), math.fsum(x * x for x in residuals.values())
        error = math.sqrt(squares * pairs / (pairs - 1)) / len(rows) if pairs > 1 else math.inf
        answer = "relation-wise frequency, with its ties broken at random"
        return [Comparison(metric, answer, score, baseline, error)]
