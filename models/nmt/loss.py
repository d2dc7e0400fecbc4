"""Label-smoothed cross-entropy."""

from typing import Any

import torch
from torch import Tensor

from leyden.subwords import PAD


def summed_cross_entropy(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """Sum the loss over targets that are not padding; smoothing covers the whole vocabulary."""
    return _SmoothedCrossEntropy.apply(logits.flatten(0, -2), targets.flatten(), smoothing)


class _SmoothedCrossEntropy(torch.autograd.Function):
    """`F.cross_entropy` with its gradient written out, which saves passes over the logits."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        log_probs = logits.log_softmax(1, dtype=torch.promote_types(logits.dtype, torch.float32))
        ctx.save_for_backward(log_probs, targets)
        ctx.smoothing = smoothing
        right = log_probs.gather(1, targets[:, None])[:, 0]
        losses = (smoothing - 1) * right - smoothing * log_probs.mean(1)
        return (losses * (targets != PAD)).sum()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        log_probs, targets = ctx.saved_tensors
        # The same as `exp`, which on an AMD CPU takes three times as long.
        gradient = log_probs.softmax(1).sub_(ctx.smoothing / log_probs.size(1))
        right = targets[:, None]
        gradient.scatter_(1, right, gradient.gather(1, right) - (1 - ctx.smoothing))
        return gradient.mul_(upstream * (right != PAD)), None, None
