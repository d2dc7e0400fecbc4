"""Filtered ranks, and their means."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchmetrics import Metric

from leyden.errors import LeydenError

HITS_AT = (1, 3, 10)
# Reciprocal ranks are summed as integers, so that the order of summing cannot change a score.
_ONE = 2**34


def filtered_ranks(
    scores: Tensor, target: Tensor, known_row: Tensor, known_entity: Tensor, entities: int
) -> Tensor:
    """Return each target's rank among the wrong answers: the mean of its best and worst.

    Args:
        scores: [queries, scored entities], which this overwrites.
        target: The entity to rank for each query.
        known_row: With `known_entity`, each query's true answers, once each, the target included.
        known_entity: See `known_row`.
        entities: The number of candidates. Those past the scored ones tie for last.
    """
    if not scores.sum(1).isfinite().all():
        raise LeydenError("Some scores are not finite, so they cannot be ranked.")
    count, scored = scores.shape
    seen = known_entity < scored
    wrong_seen = scored - torch.bincount(known_row[seen], minlength=count)
    wrong_unseen = entities - scored - torch.bincount(known_row[~seen], minlength=count)
    # Signs count the better less the worse, and a tie is then half of each, in one pass.
    signs = scores.sub_(scores.gather(1, target.clamp(max=scored - 1)[:, None])).sign_()
    signs[known_row[seen], known_entity[seen]] = 0
    exact = torch.float32 if scored <= 2**24 else torch.float64
    balance = signs.sum(1, dtype=torch.promote_types(exact, signs.dtype)).long()
    doubled = torch.where(target < scored, wrong_seen + balance, 2 * wrong_seen + wrong_unseen)
    return 1 + doubled.double() / 2


class RankMetrics(Metric):
    """MRR, mean rank and Hits@1/3/10: overall, for heads and for tails, and for each relation.

    Args:
        relations: Their names. Queries of later, unseen, relations count towards none of them.
        per_relation: Also return each relation's scores.
    """

    full_state_update = False
    sums: Tensor

    def __init__(self, relations: Sequence[str], per_relation: bool = False) -> None:
        super().__init__()
        self.relations, self.per_relation = relations, per_relation
        shape = (len(relations) + 1, 2, 3 + len(HITS_AT))
        self.add_state("sums", torch.zeros(shape, dtype=torch.long), dist_reduce_fx="sum")

    def update(self, ranks: Tensor, relation: Tensor) -> None:
        """Add ranks, with the directed relation of each."""
        columns = [torch.ones_like(ranks), (_ONE / ranks).round(), 2 * ranks]
        columns += [ranks <= k for k in HITS_AT]
        group = (relation // 2).clamp(max=len(self.relations)) * 2 + relation % 2
        values = torch.stack([column.long() for column in columns], 1)
        self.sums.view(-1, len(columns)).index_add_(0, group, values)

    def compute(self) -> dict[str, Tensor]:
        sums = self.sums.cpu()
        tail, head = sums.sum(0)
        groups = {"": tail + head, "/head": head, "/tail": tail}
        if self.per_relation:
            named = zip(self.relations, sums.sum(1), strict=False)
            groups |= {f"/relation/{name}": row for name, row in named}
        scores: dict[str, Tensor] = {}
        for suffix, row in groups.items():
            if row[0]:
                reciprocal, doubled, *hits = row[1:].double() / row[0]
                scores |= {f"mrr{suffix}": reciprocal / _ONE, f"mean_rank{suffix}": doubled / 2}
                scores |= {f"hits@{k}{suffix}": x for k, x in zip(HITS_AT, hits, strict=True)}
        return scores
