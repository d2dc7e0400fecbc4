"""What a query may attend to: entities, edges or paths, and mentions."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from leyden.errors import require
from leyden.models.kg.bags import Bags
from leyden.models.kg.graph import Graph, Span
from leyden.models.kg.sampling import random_keys
from leyden.nn.devices import runs_ahead
from leyden.seeding import mixed

Kind = Literal["entity", "edge", "path", "mention"]
NO_HOP = -1
# Most entities have far fewer neighbours, so wider padding would cost more than it saves.
_WIDEST_PADDED = 128


@dataclass(frozen=True)
class NeighbourSettings:
    """How neighbourhoods are drawn. Outside training, a source always gets the same one.

    Attributes:
        train: The most entities, edges or paths for a query in training; null takes all.
        evaluation: The same in scoring and prediction; 0 withholds them.
        train_mentions: The most mentions for a query in training; 0 leaves text out of the model.
        evaluation_mentions: The same in scoring and prediction; 0 withholds them.
        hide: In training, hide the edge being predicted, or every edge of its pair of entities.
            The second suits graphs whose missing facts join entities that have no other link.
            The path model follows this too.
        path_length: The most hops in a path.
        path_stop: The chance that a path ends after each hop.
    """

    train: int | None = 16
    evaluation: int | None = 256
    train_mentions: int | None = 8
    evaluation_mentions: int | None = 64
    hide: Literal["edge", "pair"] = "edge"
    path_length: int = 2
    path_stop: float = 0.1

    def __post_init__(self) -> None:
        option = "--model.neighbours"
        for name in ("train", "evaluation", "train_mentions", "evaluation_mentions"):
            require((getattr(self, name) or 0) >= 0, f"{option}.{name} must not be negative.")
        require(self.path_length >= 1, f"{option}.path_length must be at least 1.")
        require(0 <= self.path_stop <= 1, f"{option}.path_stop must be from 0 to 1.")


class Neighbours(NamedTuple):
    """Neighbours of one kind.

    Attributes:
        label: Each hop's directed relation, or a mention's text: [items, hops].
        entity: Where each hop arrives, or `NO_HOP` once a path has ended: [items, hops].
    """

    kind: Kind
    bags: Bags
    label: Tensor
    entity: Tensor

    def only(self, kept: Tensor) -> "Neighbours":
        """Return the items that a mask, or rising indices, select."""
        bags = Bags.of_rows(self.bags.row[kept], self.bags.count)
        return Neighbours(self.kind, bags, self.label[kept], self.entity[kept])


@dataclass(frozen=True)
class NeighbourSampler:
    """Draws what an encoder of one kind attends to."""

    graph: Graph
    kind: Kind
    settings: NeighbourSettings
    with_mentions: bool
    training: bool

    def sample(self, source: Tensor, relation: Tensor, target: Tensor | None) -> list[Neighbours]:
        """Return the sources' neighbours, without the edge to each target or its inverse."""
        graph, settings = self.graph, self.settings
        keys = random_keys(source) if self.training else mixed(source, 0)
        limit = settings.train if self.training else settings.evaluation
        hidden = None
        if target is not None:
            hide = graph.hidden_links if self.kind == "entity" else graph.hidden_edges
            hidden = hide(source, relation, target, self.training and settings.hide == "pair")
        if self.kind == "path":
            found = [self._paths(source, limit, keys, hidden)]
        else:
            lists = graph.linked if self.kind == "entity" else graph.edges
            small = limit is not None and limit <= _WIDEST_PADDED
            padded = self.training and small and runs_ahead(source.device)
            found = [_single_hops(self.kind, *lists.sample(source, limit, keys, hidden, padded))]
        if self.with_mentions:
            limit = settings.train_mentions if self.training else settings.evaluation_mentions
            sampled = graph.mentions.sample(source, limit, mixed(keys, -2))
            found.append(_single_hops("mention", *sampled))
        return found

    def _paths(
        self, source: Tensor, limit: int | None, keys: Tensor, hidden: Span | None
    ) -> Neighbours:
        """Branch evenly at each hop, so that there are at most `limit` paths.

        No path returns to an entity. So only a first hop could be the hidden edge, and no hop
        can be its inverse, which leads to the source.
        """
        edges, length = self.graph.edges, self.settings.path_length
        branches = None if limit is None else int(limit ** (1 / length) + 1e-9)
        paths = _single_hops("path", *edges.sample(source, branches, keys, hidden))
        paths = paths.only(paths.entity[:, 0] != source[paths.bags.row])
        for hop in range(1, length):
            row, last = paths.bags.row, paths.entity[:, -1]
            own = mixed(mixed(keys[row], hop), paths.bags.slot())
            stops = (last == NO_HOP) | (own % 2**20 < self.settings.path_stop * 2**20)
            bags, label, entity = edges.sample(
                last.masked_fill(stops, self.graph.entities), branches, own
            )
            visited = torch.cat([source[row, None], paths.entity], 1)
            fresh = (visited[bags.row] != entity[:, None]).all(1)
            paths = _extended(paths, bags.row[fresh], label[fresh], entity[fresh])
        return paths


def _single_hops(kind: Kind, bags: Bags, label: Tensor, entity: Tensor) -> Neighbours:
    return Neighbours(kind, bags, label[:, None], entity[:, None])


def _extended(paths: Neighbours, parent: Tensor, label: Tensor, entity: Tensor) -> Neighbours:
    """Add a hop to the paths that go on, once for each branch, and keep those that do not."""
    ended = (torch.bincount(parent, minlength=len(paths.label)) == 0).nonzero()[:, 0]
    nothing = torch.full_like(ended, NO_HOP)
    parent, order = torch.cat([parent, ended]).sort(stable=True)
    label, entity = (torch.cat([hop, nothing])[order, None] for hop in (label, entity))
    kept = paths.only(parent)
    return kept._replace(
        label=torch.cat([kept.label, label], 1), entity=torch.cat([kept.entity, entity], 1)
    )
