"""A scorer with weights of its own, which are trained, sharded and saved with the rest.

leyden fit --config weighted_scorer.yaml
"""

import torch
from torch import Tensor, nn

from leyden.models.kg import LinkPredictor
from leyden.models.kg.network import Network
from leyden.models.kg.scoring import Scorer


class MixedDistMult(Scorer):
    """(e_s * w_r) M e_t, with one matrix M for all relations.

    DistMult scores a fact and its mirror image alike. This starts as DistMult, and need not.
    """

    def __init__(self, dim: int) -> None:
        self.mixing = nn.Parameter(torch.eye(dim))

    def query(self, source: Tensor, relation: Tensor) -> Tensor:
        return (source * relation) @ self.mixing


class MixedPredictor(LinkPredictor):
    """Scores candidates by MixedDistMult, whatever `scoring` says."""

    def build_network(self) -> Network:
        network = super().build_network()
        network.scoring = MixedDistMult(self.shape.dim)
        return network
