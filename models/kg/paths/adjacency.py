"""One hop of a search: from the entities that each query holds, along their edges.

A *node* is an entity in one query's search. A *fan* is all the edges that leave a node under one
directed relation. They all carry the same message, so a hub costs one vector for each relation.
"""

from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from leyden.models.kg.bags import Bags
from leyden.tasks.kg.triples import Queries

NO_HOLE = 2**62


class Nodes(NamedTuple):
    """Each node's query, in rising order, and its entity: [nodes]."""

    row: Tensor
    entity: Tensor


class Fans(NamedTuple):
    """Each is [fans].

    Attributes:
        bags: Which fans belong to which node.
        label: The directed relation.
        first: Where the edges start among the graph's.
        size: How many there are, without a hidden one.
        hole: The place of the hidden edge in its fan, or `NO_HOLE`.
    """

    bags: Bags
    label: Tensor
    first: Tensor
    size: Tensor
    hole: Tensor


class Hop(NamedTuple):
    """The nodes that a hop reaches, and the messages that each of them receives.

    Attributes:
        message: Each arrival's fan, by receiver: [arrivals]. A sender also arrives at itself,
            with a message that is numbered after all the fans.
        offsets: Where each receiver's arrivals start, and where the last ends: [nodes + 1].
        previous: Each receiver's place among the senders, or their count if it is new: [nodes].
    """

    nodes: Nodes
    message: Tensor
    offsets: Tensor
    previous: Tensor

    def arrivals(self, receivers: Tensor) -> tuple[Bags, Tensor]:
        """Return the messages of some receivers."""
        start = _at(self.offsets, receivers)
        bags = Bags(_at(self.offsets, receivers + 1) - start)
        return bags, _at(self.message, _runs(bags, start))

    def into(self, kept: Tensor) -> "Hop":
        """Return the part that arrives at some of the receivers."""
        bags, message = self.arrivals(kept)
        nodes = Nodes(*(_at(column, kept) for column in self.nodes))
        return Hop(nodes, message, bags.offsets, _at(self.previous, kept))


class Adjacency:
    """A graph's edges, fan by fan. The extra last entity stands for any unseen one, and has none.

    Args:
        keys: `(source * labels + label) * entities + target` for each directed edge, sorted.
    """

    def __init__(self, keys: Tensor, entities: int, labels: int) -> None:
        self.keys, self.entities, self.labels = keys, entities, labels
        fans, sizes = (keys // entities).unique_consecutive(return_counts=True)
        self.label, self.size = (fans % labels).int(), sizes.int()
        self.first, self.target = sizes.cumsum(0) - sizes, (keys % entities).int()
        self.starts = F.pad((fans // labels).bincount(minlength=entities + 1).cumsum(0), (1, 0))

    @cached_property
    def every_entity(self) -> Bags:
        """Which of `label` and `size` belong to which entity."""
        with torch.inference_mode(False):  # validation may ask first, and training needs it too
            return Bags(self.starts.diff()[:-1])

    def fans_of(self, entity: Tensor) -> tuple[Bags, Tensor]:
        """Return the places of some entities' fans in `label` and `size`."""
        start = _at(self.starts, entity)
        bags = Bags(_at(self.starts, entity + 1) - start)
        return bags, _runs(bags, start)

    def fans(self, nodes: Nodes, queries: Queries, hide_pair: bool) -> Fans:
        """Return the nodes' fans, as they would be had the graph never held each query's fact.

        Args:
            hide_pair: Nor any other fact that joins its source and its target.
        """
        bags, places = self.fans_of(nodes.entity)
        label, first, size = (_at(x, places).long() for x in (self.label, self.first, self.size))
        source, relation, target = (_at(column, nodes.row) for column in queries)
        is_end = (nodes.entity == source) | (nodes.entity == target)
        is_end &= source.maximum(target) < self.entities
        near = _at(is_end, bags.row).nonzero()[:, 0]
        own, source, relation, target = (
            x[bags.row[near]] for x in (nodes.entity, source, relation, target)
        )
        key = (own * self.labels + label[near]) * self.entities + (source + target - own)
        place = torch.searchsorted(self.keys, key).clamp(max=len(self.keys) - 1)
        hidden = self.keys[place] == key
        if not hide_pair:
            forward, back = label[near] == relation, label[near] == relation ^ 1
            hidden &= (forward & (own == source)) | (back & (own == target))
        near, hole = near[hidden], torch.full_like(size, NO_HOLE)
        hole[near] = place[hidden] - first[near]
        size[near] -= 1
        return Fans(bags, label, first, size, hole)

    def hop(self, senders: Nodes, fans: Fans, most: int) -> Hop:
        """Follow the first `most` edges of each fan."""
        edges, stride = Bags(fans.size.clamp(max=most)), self.entities + 1
        slot = edges.slot()
        place = _at(fans.first, edges.row) + slot + (slot >= _at(fans.hole, edges.row))
        base = senders.row * stride
        reached = _at(_at(base, fans.bags.row), edges.row) + _at(self.target, place)
        keys, order = torch.cat([reached, base + senders.entity]).sort(stable=True)
        count, staying = len(fans.size), len(senders.row)
        stays = torch.arange(count, count + staying, device=keys.device)
        message = _at(torch.cat([edges.row, stays]), order)
        keys, sizes = keys.unique_consecutive(return_counts=True)
        offsets = F.pad(sizes.cumsum(0), (1, 0))
        last = _at(message, offsets[1:] - 1) - count  # the sort left a node's own message last
        row = keys // stride
        nodes = Nodes(row, keys - row * stride)
        return Hop(nodes, message, offsets, last.masked_fill_(last < 0, staying))


def _runs(bags: Bags, start: Tensor) -> Tensor:
    """Return consecutive numbers for each bag's items, from its own start."""
    places = torch.arange(len(bags.row), device=start.device)
    return places + _at(start - bags.offsets[:-1], bags.row)


def _at(values: Tensor, places: Tensor) -> Tensor:
    return values.index_select(0, places)  # about twice as fast as `values[places]`
