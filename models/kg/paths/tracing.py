"""The paths that led a search to an answer, found by following its score back to the source."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from leyden.models.kg.paths.adjacency import Adjacency
from leyden.models.kg.paths.network import PathLayer, PathNetwork, Step
from leyden.tasks.kg.triples import Queries

_BEAM = 64
# Each hop's directed relation, and the entity at which it arrives.
Hops = tuple[tuple[int, int], ...]


class _Beam(NamedTuple):
    """Ends of paths that are known from some node of a layer to the answer.

    Attributes:
        slope: The direction in which the node's state raises the score along that path.
    """

    node: Tensor
    weight: Tensor
    slope: Tensor
    hops: list[Hops]


class Tracer:
    """Shares an answer's score out among paths, by layer-wise relevance propagation.

    At each node, going backwards, a path's weight is divided among the messages that arrived, in
    proportion to how much each raised the score. So an answer's weights sum to at most 1. A walk
    that pauses, or comes back to an entity, counts for the path without that loop.

    Args:
        query: A single one.
    """

    def __init__(
        self, network: PathNetwork, adjacency: Adjacency, query: Queries, hide_pair: bool = False
    ) -> None:
        self.network, self.relation = network, query.relation
        self.steps = list(network.search(adjacency, query, hide_pair))

    def paths(self, answer: int) -> list[tuple[float, Hops]]:
        """Return the answer's paths, the heaviest first, or none if the search missed it."""
        last = self.steps[-1]
        node = (last.hop.nodes.entity == answer).nonzero()[:, 0]
        if not len(node):
            return []
        slope = self.network.slope(last.after[node], self.relation)
        beam = _Beam(node, slope.new_ones(1), slope, [()])
        for layer, step in zip(self.network.layers[::-1], self.steps[::-1], strict=True):
            assert isinstance(layer, PathLayer)
            beam = _stepped_back(beam, layer, step)
        found = [(x, hops) for x, hops in zip(beam.weight.tolist(), beam.hops, strict=True) if hops]
        return sorted(found, key=lambda each: -each[0])


def _stepped_back(beam: _Beam, layer: PathLayer, step: Step) -> _Beam:
    bags, message = step.hop.arrivals(beam.node)
    arrived, fans = step.messages[message], len(step.fans.label)
    by_message = layer.pull_back(beam.slope, bags.total(arrived))[bags.row]
    own = torch.arange(len(step.before), device=message.device)
    sender = torch.cat([step.fans.bags.row, own])[message]
    # A node's message to itself shares its way back with the residual connection.
    residual = beam.slope[bags.row] * (message >= fans)[:, None]
    relevance = (by_message * arrived + residual * step.before[sender]).sum(1)
    slope = by_message * step.factors[message] * step.gates[sender, None] + residual
    # Where nothing raised the score, what moved it at all is still the way that the search came.
    shares = relevance.clamp(min=0) + 1e-3 * relevance.abs() + 1e-12
    weight = beam.weight[bags.row] * shares / bags.total(shares)[bags.row]

    best = weight.argsort(descending=True, stable=True)[:_BEAM]
    label = F.pad(step.fans.label, (0, len(own)), value=-1)[message[best]]
    ends = step.senders.entity[sender[best]], step.hop.nodes.entity[beam.node[bags.row[best]]]
    longer = _lengthened([beam.hops[x] for x in bags.row[best].tolist()], label, *ends)
    merged: dict[tuple[int, Hops], int] = {}
    keys = zip(sender[best].tolist(), longer, strict=True)
    into = best.new_tensor([merged.setdefault(key, len(merged)) for key in keys])
    weight, slope = weight[best], F.normalize(slope[best], dim=1) * weight[best, None]
    return _Beam(
        best.new_tensor([node for node, _ in merged]),
        weight.new_zeros(len(merged)).index_add(0, into, weight),
        slope.new_zeros(len(merged), slope.shape[1]).index_add(0, into, slope),
        [hops for _, hops in merged],
    )


def _lengthened(paths: list[Hops], label: Tensor, sender: Tensor, end: Tensor) -> Iterator[Hops]:
    """Put a hop before each path, and cut out any loop that this closes."""
    for hops, *hop, start in zip(paths, label.tolist(), end.tolist(), sender.tolist(), strict=True):
        hops = ((hop[0], hop[1]), *hops)
        visits = [at for at, (_, entity) in enumerate(hops, 1) if entity == start]
        yield hops[max(visits, default=0) :]
