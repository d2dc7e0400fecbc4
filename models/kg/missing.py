"""Searching for the facts that a graph lacks."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from leyden.models.kg.graph import Graph
from leyden.models.kg.questions import WhatIsMissing
from leyden.models.kg.ranking import Ranker
from leyden.tasks.kg.triples import Queries, distinct

_NUMBERS_AT_ONCE = 2**22


def shortlist(
    ranker: Ranker, known: Sequence[Graph], question: WhatIsMissing, queries: int, count: int
) -> Tensor:
    """Return up to `count` facts that no `known` graph has, from the most promising queries.

    A fact's promise is its query's, times its share of that query's softmax.
    """
    graph = ranker.graph
    source, relation, promise = _promising(graph, question, queries)
    loops = (graph.triples[:, 1][graph.triples[:, 0] == graph.triples[:, 2]]).long()
    found, promises = [], []
    for rows in relation.argsort(stable=True).split(max(1, _NUMBERS_AT_ONCE // graph.entities)):
        asked = Queries(source[rows], relation[rows], torch.full_like(rows, graph.entities))
        scores = ranker.scores(asked).float()
        for each in known:
            answers, answer = each.answers(asked.source, asked.relation)
            scores[answers.row, answer] = -torch.inf
        no_loops = (~torch.isin(asked.relation // 2, loops)).nonzero()[:, 0]
        scores[no_loops, asked.source[no_loops]] = -torch.inf
        best = scores.topk(min(count, graph.entities))
        shares = best.values - scores.logsumexp(1, keepdim=True) + promise[rows, None].log()
        ends = torch.broadcast_tensors(*(x[:, None] for x in asked[:2]), best.indices)
        found.append(torch.stack(ends, 2)[best.values.isfinite()])
        promises.append(shares[best.values.isfinite()])
    best_first = torch.cat(promises).argsort(descending=True, stable=True)
    facts = torch.cat(found)[best_first[:count]]
    facts = facts.flip(1) if question.backward else facts
    return distinct(facts // facts.new_tensor([1, 2, 1]))


def _promising(graph: Graph, question: WhatIsMissing, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the sources and relations of the queries that most likely lack an answer.

    A source lacks a relation as often as entities with its other relations have that one. If it has
    the relation already, it lacks another answer as often as that relation has several.
    """
    adjacency, device = graph.adjacency, graph.triples.device
    labels = torch.arange(question.backward, graph.labels, 2, device=device)
    labels = labels if question.relation is None else labels[question.relation, None]
    column = labels.new_full((graph.labels,), len(labels))
    column[labels] = torch.arange(len(labels), device=device)
    everyone = torch.arange(graph.entities, device=device)
    step = max(1, _NUMBERS_AT_ONCE // 16 // len(labels))

    def profiles(entities: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        bags, places = adjacency.fans_of(entities)
        label, has = adjacency.label[places].long(), torch.zeros(len(entities), len(labels) + 1)
        has = has.to(device).index_put_((bags.row, column[label]), torch.ones((), device=device))
        return bags.row, bags.offsets, label, has[:, :-1]

    together = torch.zeros(graph.labels, len(labels), device=device)
    for row, _, label, has in map(profiles, everyone.split(step)):
        together.index_add_(0, label, has[row])
    users = adjacency.label.bincount(minlength=graph.labels) + 1
    several = (adjacency.label[adjacency.size > 1].bincount(minlength=graph.labels) + 0.5) / users
    chances = (together + 0.01) / users[:, None]

    keys, promise = everyone[:0], chances.new_empty(0)
    sources = everyone if question.source is None else everyone[question.source, None]
    for entities in sources.split(step):
        _, offsets, label, has = profiles(entities)
        lacks = F.embedding_bag(label, chances, offsets, mode="mean", include_last_offset=True)
        own = torch.where(has > 0, several[labels], lacks).clamp(min=1e-9)
        keys = torch.cat([keys, (entities[:, None] * graph.labels + labels).flatten()])
        promise, best = torch.cat([promise, own.flatten()]).topk(min(count, len(keys)))
        keys = keys[best]
    return keys // graph.labels, keys % graph.labels, promise
