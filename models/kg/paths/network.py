"""Scoring entities by the paths that reach them from a query's source. Start at `search`."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.models.kg.bags import Bags
from leyden.models.kg.paths.adjacency import Adjacency, Fans, Hop, Nodes
from leyden.models.kg.paths.config import PathSettings
from leyden.models.kg.paths.profiles import ProfileWeights
from leyden.tasks.kg.triples import Queries


class Step(NamedTuple):
    """What one layer did.

    Attributes:
        before: The senders' states: [senders, dim].
        messages: One for each fan, and then one from each sender to itself: [messages, dim].
        factors: What each message multiplied its sender's state by, besides the gate.
        gates: [senders].
        after: The states of `hop.nodes`: [nodes, dim].
    """

    senders: Nodes
    before: Tensor
    fans: Fans
    messages: Tensor
    factors: Tensor
    gates: Tensor
    hop: Hop
    after: Tensor


class Reached(NamedTuple):
    """The end of a search.

    Attributes:
        score: What its paths add to each node's score: [nodes]. Other entities get nothing.
        profile_weights: What any entity's own edges add: see `profiles.py`.
    """

    nodes: Nodes
    score: Tensor
    profile_weights: Tensor


class PathNetwork(nn.Module):
    """A pruned relative of NBFNet (Zhu et al. 2021), as A*Net and AdaProp are.

    It has no weight for any entity, so it works on entities and graphs that it has never seen.
    Each table has a row for each directed relation, so that new relations extend it.
    """

    def __init__(self, settings: PathSettings, relations: int) -> None:
        super().__init__()
        self.settings, dim, labels = settings, settings.dim, 2 * relations
        self.queries = nn.Parameter(torch.randn(labels, dim))
        self.layers = nn.ModuleList(PathLayer(settings, labels) for _ in range(settings.layers))
        self.priority = nn.Linear(dim, 1)
        self.hidden, self.hidden_query = nn.Linear(dim, dim), nn.Linear(dim, dim, bias=False)
        self.output = nn.Linear(dim, 1)
        self.profiles = ProfileWeights(labels, dim)

    def forward(self, adjacency: Adjacency, queries: Queries, hide_pair: bool = False) -> Reached:
        """Search from each source, without sight of the edge to its target."""
        # Products this small gain nothing from half precision, whose ties would upset pruning.
        with torch.autocast(queries.source.device.type, enabled=False):
            for step in self.search(adjacency, queries, hide_pair):
                nodes, states = step.hop.nodes, step.after
            return self.read_out(nodes, states, queries.relation)

    def search(self, adjacency: Adjacency, queries: Queries, hide_pair: bool) -> Iterator[Step]:
        """Spread states from the source, a hop at a time, keeping only the most promising nodes.

        For a query (s, q, ?), the source starts alone, with q's vector as its state h. Then:

            g_u  = sigmoid(priority(h_u))                    how much node u has to say
            x_u  = h_u + sum_r log(1 + n_ur) p_r             n_ur counts its edges of relation r
            m_ur = g_u x_u * w_qr / n_ur ^ a_r               its message along each of those
            h_v  = h_v + relu(norm(W sum m))                 over what reaches v, from itself too

        Every layer but the last then drops all but the nodes of highest priority.
        """
        settings, relation = self.settings, queries.relation
        states = query = self.queries.index_select(0, relation)
        nodes = Nodes(torch.arange(len(relation), device=relation.device), queries.source)
        for depth, layer in enumerate(self.layers, 1):
            assert isinstance(layer, PathLayer)
            fans = adjacency.fans(nodes, queries, hide_pair)
            hop = adjacency.hop(nodes, fans, settings.edges)
            gates = self.priority(states).sigmoid()
            sent = F.dropout(states + layer.profile(fans), settings.dropout, self.training) * gates
            factors = layer.factors(query, relation, nodes, fans)
            own = torch.arange(len(sent), device=sent.device)
            messages = sent.index_select(0, torch.cat([fans.bags.row, own])) * factors
            if depth < len(self.layers):
                hop = self._pruned(layer, messages, states, hop, queries.source)
            after = layer(messages, states, hop)
            yield Step(nodes, states, fans, messages, factors, gates[:, 0], hop, after)
            nodes, states = hop.nodes, after

    def read_out(self, nodes: Nodes, states: Tensor, relation: Tensor) -> Reached:
        """Score the last layer's nodes. Sharing `priority` teaches pruning what an answer is."""
        query = self.queries.index_select(0, relation)
        hidden = self._hidden(states, query, nodes.row).relu()
        score = self.priority(states) + self.output(hidden)
        return Reached(nodes, score[:, 0], self.profiles(query, relation))

    def slope(self, states: Tensor, relation: Tensor) -> Tensor:
        """Return the gradient of `read_out`'s scores by their states, for a single query."""
        active = self._hidden(states, self.queries[relation], relation.new_zeros(len(states))) > 0
        return self.priority.weight + (self.output.weight * active) @ self.hidden.weight

    def _hidden(self, states: Tensor, query: Tensor, row: Tensor) -> Tensor:
        return self.hidden(states) + self.hidden_query(query).index_select(0, row)

    @torch.no_grad()
    def _pruned(
        self, layer: "PathLayer", messages: Tensor, states: Tensor, hop: Hop, source: Tensor
    ) -> Hop:
        """A dropped node has no gradient, so the kept ones are computed again with theirs.

        Nodes that tie at the cut are all dropped, so that no choice hangs on how they are numbered.
        """
        row, entity = hop.nodes
        bags, room = Bags.of_rows(row, len(source)), self.settings.nodes + 1
        if (widest := int(bags.offsets.diff().max())) <= room:
            return hop
        priority = self.priority(layer(messages, states, hop))[:, 0]
        is_source = entity == source.index_select(0, row)
        padded = priority.new_full((len(source), widest), -torch.inf)
        padded[row, bags.slot()] = priority.masked_fill(is_source, torch.inf)
        cut = padded.topk(room + 1, sorted=False).values.amin(1)
        return hop.into(((priority > cut.index_select(0, row)) | is_source).nonzero()[:, 0])


class PathLayer(nn.Module):
    """The weights of one hop.

    A vector for every pair of relations would be too many, so w_qr mixes `rank` vectors of r, in
    proportions that q gives. Two more, shared by all relations, mark r as q or as its inverse.
    """

    def __init__(self, settings: PathSettings, labels: int) -> None:
        super().__init__()
        dim, rank = settings.dim, settings.rank
        scales = torch.tensor([0.3] + [0.1] * rank)[:, None]
        self.relations = nn.Parameter(torch.randn(labels, rank + 1, dim) * scales)
        self.staying = nn.Parameter(torch.randn(1, rank + 1, dim) * scales)
        self.asked = nn.Parameter(torch.randn(2, dim) * 0.3)
        self.mixing = nn.Linear(dim, rank)
        self.damping = nn.Parameter(torch.full((labels,), 0.25))  # a_r
        self.kinds = nn.Parameter(torch.zeros(labels, dim))  # p_r
        self.linear, self.norm = nn.Linear(dim, dim), nn.LayerNorm(dim)

    def forward(self, messages: Tensor, states: Tensor, hop: Hop) -> Tensor:
        """Return the receivers' states, given the senders'."""
        update = self.norm(self.linear(_sums(messages, hop.message, hop.offsets))).relu()
        return update + F.pad(states, (0, 0, 0, 1)).index_select(0, hop.previous)

    def profile(self, fans: Fans) -> Tensor:
        """Return what each node's own edges say about it: [nodes, dim]."""
        counts = fans.size.to(self.kinds.dtype).log1p()
        return _sums(self.kinds, fans.label, fans.bags.offsets, counts)

    def factors(self, query: Tensor, relation: Tensor, nodes: Nodes, fans: Fans) -> Tensor:
        """Return w_qr / n ^ a_r for each fan, and then w_q for each node's message to itself."""
        labels, rows = len(self.relations), torch.arange(len(query), device=query.device)
        mixing = F.pad(self.mixing(query), (1, 0), value=1.0)
        table = torch.einsum("qk,lkd->qld", mixing, torch.cat([self.relations, self.staying]))
        table = table.flatten(0, 1)  # [queries * (labels + 1), dim]
        asked = rows * (labels + 1) + torch.stack([relation, relation ^ 1])
        table = table.index_add(0, asked.flatten(), self.asked.repeat_interleave(len(query), 0))
        first = nodes.row * (labels + 1)
        places = torch.cat([first.index_select(0, fans.bags.row) + fans.label, first + labels])
        sizes = fans.size.clamp(min=1).to(table.dtype).log()
        damping = F.pad(self.damping.index_select(0, fans.label) * sizes, (0, len(first)))
        return table.index_select(0, places) * (-damping).exp()[:, None]

    def pull_back(self, slope: Tensor, received: Tensor) -> Tensor:
        """Turn a gradient by some nodes' updates into one by the sums that they received.

        The norm's scale is held fixed, or a node's only message would seem not to matter.
        """
        inner = self.linear(received)
        scale = (inner.var(1, unbiased=False, keepdim=True) + self.norm.eps).rsqrt()
        slope = slope * (self.norm(inner) > 0) * self.norm.weight * scale
        return (slope - slope.mean(1, keepdim=True)) @ self.linear.weight


def _sums(table: Tensor, index: Tensor, offsets: Tensor, weights: Tensor | None = None) -> Tensor:
    return F.embedding_bag(
        index, table, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
    )
