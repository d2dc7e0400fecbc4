"""A softmax over a sample of the vocabulary, which spares most of the output layer's work.

Jean et al. 2015 sample too. Here a subword's chance follows its frequency, so common words, which
are the likely mistakes, always compete with the target.
"""

import torch
from torch import Tensor

from leyden.models.nmt.loss import OutputLayer, summed_cross_entropy
from leyden.tasks.nmt.subwords import PAD

# Subwords that no target has must still learn to be unlikely.
_LEAST_CHANCE = 1 / 16


def sampled_cross_entropy(
    layer: OutputLayer, targets: Tensor, expected: Tensor, smoothing: float
) -> Tensor:
    """Estimate `summed_cross_entropy` from the batch's own subwords and a sample of the others.

    A subword that is drawn with chance p stands for 1 / p like it, in the softmax's sum and in
    label smoothing.

    Args:
        expected: Each subword's chance of being drawn, which may pass 1.
    """
    chances = expected.float().clamp(_LEAST_CHANCE, 1)
    chances[targets] = chances[PAD] = 1
    is_drawn = torch.rand_like(chances) < chances
    drawn, places = is_drawn.nonzero()[:, 0], is_drawn.cumsum(0) - 1
    stands_for = 1 / chances[drawn]
    weight, bias = (each.index_select(0, drawn) for each in (layer.weight, layer.bias))
    sample = OutputLayer(layer.states, weight, bias + stands_for.log().to(bias.dtype))
    spread = stands_for / stands_for.sum()
    # Smoothing's share of the loss is of the logits as they were before that correction.
    correction = smoothing * (spread @ stands_for.log()) * (targets != PAD).sum()
    return summed_cross_entropy(sample, places[targets], smoothing, spread) + correction
