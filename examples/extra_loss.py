"""A new loss term. Does A2N lose anything if it must rest each answer on a few neighbours?

leyden fit --config extra_loss.yaml
leyden fit --config extra_loss.yaml --model.lambda_entropy 0    # the baseline
"""

from typing import Any

import torch
from torch import Tensor

from leyden.errors import require
from leyden.models.kg import LinkPredictor, Outputs
from leyden.settings import Vocabs
from leyden.tasks.kg.triples import Queries


class FocusedPredictor(LinkPredictor):
    """A2N with a penalty on spread-out attention, which makes its evidence shorter to read.

    Args:
        vocabs: The names and the training graph, from the datamodule.
        lambda_entropy: Weight of the attention's entropy: a number, or a schedule.
    """

    def __init__(self, vocabs: Vocabs, *, lambda_entropy: float | str = 0.1, **kwargs: Any) -> None:
        super().__init__(vocabs, **kwargs)
        require(self.network.encoder, "--model.encoder none has no attention to penalise.")
        self.add_loss(self.entropy_loss, lambda_entropy)

    def entropy_loss(self, batch: Queries, outputs: Outputs) -> Tensor:
        """The entropy of a query's attention weights, averaged over the batch."""
        weights = torch.cat(outputs.attention)  # one for each neighbour of each query
        return -(weights * weights.clamp(min=1e-9).log()).sum() / len(batch.source)
