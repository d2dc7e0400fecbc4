"""What an entity's own edges say about it as an answer, whether or not any path reaches it.

A city has inhabitants and a country, so it looks like an answer to "born in". Each relation r of
which an entity has n edges adds `u_qr + v_qr log n` to its score. This ranks the entities that
a pruned search never meets, and it too needs no weight for any entity.
"""

import torch
from torch import Tensor, nn

from leyden.models.kg.bags import Lookup
from leyden.models.kg.paths.adjacency import NO_HOLE, Adjacency, Nodes
from leyden.tasks.kg.triples import Queries


class ProfileWeights(nn.Module):
    """Gives u_qr and v_qr as [queries, directed relations, 2]."""

    def __init__(self, labels: int, dim: int) -> None:
        super().__init__()
        self.relations = nn.Parameter(torch.zeros(labels, 2, dim))
        # For the query's own relation and its inverse. It starts as relation-wise frequency.
        self.asked = nn.Parameter(torch.tensor([[0.0, 0.0], [1.0, 0.5]]))
        self.asked_by_query = nn.Parameter(torch.zeros(2, 2, dim))

    def forward(self, query: Tensor, relation: Tensor) -> Tensor:
        query = query / query.shape[1] ** 0.5
        weights = torch.einsum("qd,lfd->qlf", query, self.relations)
        asked = self.asked + torch.einsum("qd,afd->qaf", query, self.asked_by_query)
        places = torch.stack([relation, relation ^ 1], 1)[..., None].expand(-1, -1, 2)
        return weights.scatter_add(1, places, asked)


def profile_scores(adjacency: Adjacency, weights: Tensor, among: Tensor | None = None) -> Tensor:
    """Score every entity, or those `among`, with no edge hidden: [queries, entities]."""
    bags, label, size = adjacency.every_entity, adjacency.label, adjacency.size
    if among is not None:
        bags, places = adjacency.fans_of(among)
        label, size = label[places], size[places]
    label, counts = label.long(), size.to(weights.dtype).log()
    has, many = (Lookup(bags, table, label) for table in weights.permute(2, 1, 0).contiguous())
    return (has.sums(torch.ones_like(counts)) + many.sums(counts)).T.contiguous()


def hiding_changes(
    adjacency: Adjacency, weights: Tensor, queries: Queries, hide_pair: bool
) -> tuple[Nodes, Tensor]:
    """Return what to add to the profile scores of each query's ends, for its hidden edges."""
    rows = torch.arange(len(weights), device=weights.device)
    apart = queries.source != queries.target
    ends = Nodes(torch.cat([rows, rows[apart]]), torch.cat([queries.source, queries.target[apart]]))
    fans = adjacency.fans(ends, queries, hide_pair)
    cut = fans.hole != NO_HOLE
    nodes = Nodes(*(column[fans.bags.row[cut]] for column in ends))
    places = nodes.row * adjacency.labels + fans.label[cut]
    has, many = weights.flatten(0, 1).index_select(0, places).unbind(1)
    left = fans.size[cut].to(weights.dtype)
    return nodes, many * (left.clamp(min=1).log() - left.log1p()) - has * (left == 0)
