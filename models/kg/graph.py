"""The training graph as sorted tensors, and samples of its edges."""

from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from leyden.models.kg.bags import Bags
from leyden.models.kg.paths.adjacency import Adjacency
from leyden.models.kg.sampling import draw
from leyden.tasks.kg.triples import both_ways, require_packable


class Span(NamedTuple):
    """For each query, a run of consecutive edges of its source."""

    first: Tensor
    size: Tensor


class EdgeLists:
    """Each entity's edges, from rows sorted by source. The extra last entity has none."""

    def __init__(self, source: Tensor, label: Tensor, target: Tensor, entities: int) -> None:
        self.starts = F.pad(torch.bincount(source, minlength=entities + 1).cumsum(0), (1, 0))
        self.label, self.target = label.int(), target.int()

    def sample(
        self,
        source: Tensor,
        limit: int | None,
        keys: Tensor,
        hidden: Span | None = None,
        padded: bool = False,
    ) -> tuple[Bags, Tensor, Tensor]:
        """Return the labels and targets of up to `limit` edges of each source, none hidden."""
        start = self.starts[source]
        sizes = self.starts[source + 1] - start
        bags, place = draw(sizes if hidden is None else sizes - hidden.size, limit, keys, padded)
        place = place + start[bags.row]
        if hidden is not None:
            place = place + hidden.size[bags.row] * (place >= hidden.first[bags.row])
        if bags.real is not None:
            place = place * bags.real
        return bags, self.label[place].long(), self.target[place].long()


class Graph:
    """Every fact in both directions. Each index is built when it is first needed.

    These are not a module's buffers, which DDP would broadcast at every step.

    Args:
        triples: Distinct facts, as [triples, 3], on the device to work on.
        mentions: Directed [mentions, 3] rows of source, text and target, or None.
    """

    def __init__(
        self, triples: Tensor, entities: int, relations: int, mentions: Tensor | None = None
    ) -> None:
        self.triples, self.entities, self.labels = triples, entities, 2 * relations
        self._mentions = mentions
        require_packable(entities + 1, entities + 1, self.labels)

    @cached_property
    def edges(self) -> EdgeLists:
        """Labelled with directed relations, and sorted so that a pair's edges are one span."""
        return self._lists(self._keys // self.labels, self._keys % self.labels)

    @cached_property
    def linked(self) -> EdgeLists:
        """Each entity's distinct neighbours, whatever the relation and its direction."""
        return self._lists(self._pairs, torch.zeros_like(self._pairs))

    @cached_property
    def mentions(self) -> EdgeLists:
        assert self._mentions is not None
        rows = self._mentions[self._mentions[:, 0].argsort(stable=True)]
        return EdgeLists(rows[:, 0], rows[:, 1], rows[:, 2], self.entities)

    @cached_property
    def adjacency(self) -> Adjacency:
        """Each entity's edges by relation, for the path model."""
        return Adjacency(self._answers, self.entities, self.labels)

    @cached_property
    def degrees(self) -> Tensor:
        return torch.bincount(self.triples[:, ::2].flatten(), minlength=self.entities)

    def hidden_edges(self, source: Tensor, relation: Tensor, target: Tensor, pair: bool) -> Span:
        """Return the edge being predicted, or every edge of its pair, if the graph has any.

        Its inverse leaves the target, so it is among the source's edges only in a self-loop.
        """
        if pair:
            low, width = torch.zeros_like(relation), torch.full_like(relation, self.labels)
        else:
            loop = (source == target).long()
            low, width = relation - loop * (relation % 2), 1 + loop
        return _span(self._keys, self._pair(source, target) * self.labels + low, width)

    def hidden_links(self, source: Tensor, relation: Tensor, target: Tensor, pair: bool) -> Span:
        """Return the target among `linked`, unless an edge that is not hidden leads to it."""
        hidden = self.hidden_edges(source, relation, target, pair).size
        alone = hidden == self.hidden_edges(source, relation, target, pair=True).size
        return _span(self._pairs, self._pair(source, target), alone.long())

    def answers(self, source: Tensor, relation: Tensor) -> tuple[Bags, Tensor]:
        """Return each query's answers in the graph, in rising order."""
        query = (source * self.labels + relation) * self.entities
        span = _span(self._answers, query, self.entities)
        bags = Bags(span.size)
        return bags, self._answers[span.first[bags.row] + bags.slot()] % self.entities

    def holds(self, facts: Tensor) -> Tensor:
        """Return which of [facts, 3] are in the graph."""
        head, relation, tail = facts.long().unbind(1)
        keys = (head * self.labels + 2 * relation) * self.entities + tail
        return _span(self._answers, keys, 1).size > 0

    @cached_property
    def _keys(self) -> Tensor:
        source, relation, target = both_ways(self.triples).unbind(1)
        return (self._pair(source.long(), target) * self.labels + relation).sort().values

    @cached_property
    def _pairs(self) -> Tensor:
        return (self._keys // self.labels).unique_consecutive()

    @cached_property
    def _answers(self) -> Tensor:
        source, relation, target = both_ways(self.triples).unbind(1)
        return ((source.long() * self.labels + relation) * self.entities + target).sort().values

    def _pair(self, source: Tensor, target: Tensor) -> Tensor:
        return source * (self.entities + 1) + target

    def _lists(self, pairs: Tensor, labels: Tensor) -> EdgeLists:
        size = self.entities + 1
        return EdgeLists(pairs // size, labels, pairs % size, self.entities)


def _span(keys: Tensor, low: Tensor, width: Tensor | int) -> Span:
    first = torch.searchsorted(keys, low)
    return Span(first, torch.searchsorted(keys, low + width) - first)
