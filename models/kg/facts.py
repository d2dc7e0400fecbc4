"""Judging whole facts: what the models make of one, and how well true and false are told apart."""

import torch
from torch import Tensor

from leyden.models.kg.ranking import Method, Ranker
from leyden.tasks.kg.triples import Queries, both_ways


def features(ranker: Ranker, facts: Tensor) -> Tensor:
    """Ask each of [facts, 3] from both ends, without sight of the fact itself.

    Returns:
        [facts, models, ends, 2]: the answer's score, and its log odds against all the entities
        that are not that query's answers in the graph.
    """
    directed, graph = both_ways(facts.long()), ranker.graph
    hide_pair = ranker.paths is not None and ranker.paths.trained_on_pairs
    found, order = [], directed[:, 1].argsort(stable=True)  # a relation's scores are reused
    # A hub's answers take several numbers each, so these parts are smaller than ranking's.
    for part in directed[order].split(max(1, ranker.max_scores // 8 // graph.entities)):
        queries = Queries(*part.T.contiguous())
        answers, answer = graph.answers(queries.source, queries.relation)
        columns = []
        for scores in ranker.each_models_scores(queries, hide_pair=hide_pair):
            if scores is not None:
                scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
                own, floor = scores.gather(1, queries.target[:, None])[:, 0], scores.amin(1)
                scores[answers.row, answer] = -torch.inf
                rivals = scores.scatter_(1, queries.target[:, None], -torch.inf).logsumexp(1)
                columns.append(torch.stack([own, own - rivals.maximum(floor)], 1))
        found.append(torch.stack(columns, 1))
    return torch.cat(found)[order.argsort()].unflatten(0, (2, -1)).permute(1, 2, 0, 3)


def by_method(found: Tensor, method: Method) -> dict[Method, Tensor]:
    """Return the features for each method that they allow. On another graph only paths are left."""
    return {method: found} | ({"paths": found[:, 1:]} if method == "both" else {})


def accuracy_and_auc(odds: Tensor, is_true: Tensor) -> dict[str, float]:
    """A fact is called true if its probability is above a half. A tie counts half towards AUC."""
    true, false = odds[is_true], odds[~is_true].sort().values
    scores = {"accuracy": float(((odds > 0) == is_true).double().mean())}
    if len(true) and len(false):
        below = (torch.searchsorted(false, true, right=right).sum() for right in (False, True))
        scores["auc"] = sum(map(int, below)) / (2 * len(true) * len(false))
    return scores
