"""A swapped component: the knowledge-graph task with another scorer.

leyden fit --config transe.yaml
"""

from typing import Any, Literal

import torch
from torch import Tensor

from leyden.models.kg import LinkPredictor
from leyden.models.kg.network import Network
from leyden.models.kg.scoring import Scorer
from leyden.settings import Vocabs


class TransE(Scorer):
    """Bordes et al. 2013: a relation moves the source, and nearer targets score higher."""

    def __init__(self, norm: int) -> None:
        self.norm = norm

    def query(self, source: Tensor, relation: Tensor) -> Tensor:
        return source + relation

    def reverse(self, relation: Tensor) -> Tensor:
        return -relation

    def against_all(self, queries: Tensor, candidates: Tensor) -> Tensor:
        wide = torch.promote_types(queries.dtype, torch.float32)  # cdist has no half precision
        exact = "donot_use_mm_for_euclid_dist"
        return -torch.cdist(queries.to(wide), candidates.to(wide), self.norm, exact)

    def against_own(self, queries: Tensor, candidates: Tensor) -> Tensor:
        return -torch.linalg.vector_norm(queries - candidates, self.norm, dim=-1)


class TransEPredictor(LinkPredictor):
    """Scores candidates by TransE, whatever `scoring` says.

    Args:
        vocabs: The names and the training graph, from the datamodule.
        norm: 1 for the Manhattan distance, and 2 for the Euclidean.
    """

    # The parser follows `kwargs`, so each of LinkPredictor's settings remains a flag.
    def __init__(self, vocabs: Vocabs, *, norm: Literal[1, 2] = 1, **kwargs: Any) -> None:
        super().__init__(vocabs, **kwargs)  # which puts `norm` in `self.hparams` too

    def build_network(self) -> Network:
        network = super().build_network()
        network.scoring = TransE(self.hparams["norm"])
        return network
