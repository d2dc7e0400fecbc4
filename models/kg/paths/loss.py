"""A training batch's scores under the path model."""

from typing import NamedTuple

import torch
from torch import Tensor

from leyden.models.kg.graph import Graph
from leyden.models.kg.loss import masked_logsumexp
from leyden.models.kg.paths.network import PathNetwork
from leyden.models.kg.paths.profiles import hiding_changes, profile_scores
from leyden.tasks.kg.triples import Queries

# Past this many entities, a sample stands for those that the batch has not reached.
_FULL_SOFTMAX, _SAMPLE = 2**16, 1024


class PathOutputs(NamedTuple):
    """What the path model's loss terms share.

    Attributes:
        target_score: [queries].
        rivals: The log of the sum of e^score over each query's wrong answers: [queries].
        known_score: The scores of the queries' other answers in the graph: [answers].
        known_row: The query of each of those: [answers].
    """

    target_score: Tensor
    rivals: Tensor
    known_score: Tensor
    known_row: Tensor


def score_paths(network: PathNetwork, graph: Graph, batch: Queries, hide_pair: bool) -> PathOutputs:
    """Search without sight of each query's own edge, and score its target and all its rivals."""
    adjacency, rows = graph.adjacency, torch.arange(len(batch.source), device=batch.source.device)
    reached = network(adjacency, batch, hide_pair)
    among, log_expected = _candidates(graph.entities, reached.nodes.entity, batch.target)
    scores = profile_scores(adjacency, reached.profile_weights, among)

    def place(row: Tensor, entity: Tensor) -> Tensor:
        column = entity if among is None else torch.searchsorted(among, entity)
        return row * scores.shape[1] + column

    ends, changes = hiding_changes(adjacency, reached.profile_weights, batch, hide_pair)
    places = torch.cat([place(*reached.nodes), place(*ends)])
    flat = scores.flatten().index_add(0, places, torch.cat([reached.score, changes]))

    answers, answer = graph.answers(batch.source, batch.relation)
    scored = (
        torch.ones_like(answer, dtype=torch.bool) if among is None else torch.isin(answer, among)
    )
    true = torch.zeros_like(flat, dtype=torch.bool)
    true[place(answers.row[scored], answer[scored])] = True
    true[target := place(rows, batch.target)] = True
    # Only the edges that the search follows could show it that these are answers.
    shown = scored & (answers.slot() < network.settings.edges)
    shown &= answer != batch.target[answers.row]
    known_row = answers.row[shown]
    found = flat.index_select(0, torch.cat([target, place(known_row, answer[shown])]))
    rivals = masked_logsumexp(flat.view_as(scores), log_expected, true.view_as(scores))
    return PathOutputs(found[: len(rows)], rivals, found[len(rows) :], known_row)


def _candidates(entities: int, *needed: Tensor) -> tuple[Tensor | None, Tensor | int]:
    """Return the entities to score, and the log of each one's chance of being among them."""
    if entities <= _FULL_SOFTMAX:
        return None, 0
    certain = torch.cat(needed).unique()
    sample = torch.randint(entities, (_SAMPLE,), device=certain.device)
    among = torch.cat([certain, sample]).unique()
    chance = 1 - (1 - 1 / entities) ** _SAMPLE
    return among, torch.where(torch.isin(among, certain), 1.0, chance).log()
