"""A swapped component: the knowledge-graph task with another scoring function.

leyden fit --config transe.yaml
"""

from typing import Any, Literal

import torch
from torch import Tensor

from leyden.errors import require
from leyden.models.kg import LinkPredictor
from leyden.models.kg.ranking import Ranker
from leyden.models.kg.scoring import DistMult
from leyden.settings import Vocabs


class TransE(DistMult):
    """Bordes et al. 2013: a relation moves the source, and nearer targets score higher."""

    def __init__(self, norm: int) -> None:
        self.norm = norm

    def query(self, source: Tensor, relation: Tensor) -> Tensor:
        return source + relation

    def against_all(self, queries: Tensor, candidates: Tensor) -> Tensor:
        wide = torch.promote_types(queries.dtype, torch.float32)  # cdist has no half precision
        exact = "donot_use_mm_for_euclid_dist"
        return -torch.cdist(queries.to(wide), candidates.to(wide), self.norm, exact)

    def against_own(self, queries: Tensor, candidates: Tensor) -> Tensor:
        return -torch.linalg.vector_norm(queries - candidates, self.norm, dim=-1)

    def relations_between(self, source: Tensor, target: Tensor, relations: Tensor) -> Tensor:
        return self.against_all(target - source, relations)


class TransEPredictor(LinkPredictor):
    """Scores candidates by TransE. `scoring` then only forms the keys of an encoder's attention.

    Args:
        vocabs: The names and the training graph, from the datamodule.
        norm: 1 for the Manhattan distance, and 2 for the Euclidean.
    """

    # The parser follows `kwargs`, so each of LinkPredictor's settings remains a flag.
    def __init__(self, vocabs: Vocabs, *, norm: Literal[1, 2] = 1, **kwargs: Any) -> None:
        super().__init__(vocabs, **kwargs)
        require(self.shape.inverse, "TransE needs --model.graph inverse.")
        self.network.scoring = TransE(norm)

    def ranker(self) -> Ranker:
        ranker = super().ranker()
        ranker.network.scoring = self.network.scoring  # a sharded run ranks with a new copy
        return ranker
