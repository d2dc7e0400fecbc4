"""Reductions that leave out padding: label-smoothed cross-entropy, and a mean."""

from typing import Any

import torch
from torch import Tensor

from leyden.tasks.nmt.subwords import PAD


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Average where the mask is true. Indexing by the mask would wait for the device."""
    return (values.float() * mask).sum() / mask.sum()


def summed_cross_entropy(
    logits: Tensor, targets: Tensor, smoothing: float, spread: Tensor | None = None
) -> Tensor:
    """Sum the loss over targets that are not padding.

    Args:
        spread: Each column's share of the smoothing; by default they are equal.
    """
    return _SmoothedCrossEntropy.apply(logits.flatten(0, -2), targets.flatten(), smoothing, spread)


class _SmoothedCrossEntropy(torch.autograd.Function):
    """`F.cross_entropy` with its gradient written out, so that one softmax serves both."""

    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, targets: Tensor, smoothing: float, spread: Tensor | None
    ) -> Tensor:
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        probabilities, right = logits.softmax(1), targets[:, None]
        # Any column gives the log of the softmax's divisor, but only the highest never underflows.
        log_total = logits.amax(1) - probabilities.amax(1).log()
        mean = logits.mean(1) if spread is None else logits.mv(spread.to(logits.dtype))
        expected = (1 - smoothing) * logits.gather(1, right)[:, 0] + smoothing * mean
        gradient = probabilities.scatter_add_(1, right, logits.new_full(right.shape, smoothing - 1))
        ctx.save_for_backward(gradient, right != PAD)
        ctx.floor = smoothing / logits.size(1) if spread is None else smoothing * spread
        return ((log_total - expected) * (targets != PAD)).sum()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        gradient, real = ctx.saved_tensors
        return gradient.sub(ctx.floor).mul_(upstream * real), None, None, None
