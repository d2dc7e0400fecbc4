"""Reductions that leave out padding: label-smoothed cross-entropy, and a mean."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from leyden.tasks.nmt.subwords import PAD
from leyden.training import products

_LEAST_ROWS = 256  # of logits at a time; fewer would slow the products


class OutputLayer(NamedTuple):
    """The decoder's last states, and the weights that are yet to turn them into logits."""

    states: Tensor  # [sentences, positions, dim]
    weight: Tensor  # [vocabulary, dim]
    bias: Tensor

    def logits(self) -> Tensor:
        return F.linear(self.states, self.weight, self.bias)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Average where the mask is true. Indexing by the mask would wait for the device."""
    return (values.float() * mask).sum() / mask.sum()


def summed_cross_entropy(
    logits: Tensor | OutputLayer, targets: Tensor, smoothing: float, spread: Tensor | None = None
) -> Tensor:
    """Sum the loss over targets that are not padding.

    Args:
        logits: Or the layer that makes them, which on a CPU is faster and takes less memory.
        spread: Each column's share of the smoothing; by default they are equal.
    """
    if isinstance(logits, OutputLayer):
        states, weight, bias = logits
        if states.is_cpu and states.dtype == torch.float32 and not torch.is_autocast_enabled("cpu"):
            real = (targets.flatten() != PAD).nonzero()[:, 0]
            states, targets = states.flatten(0, -2).index_select(0, real), targets.flatten()[real]
            return _ProjectedCrossEntropy.apply(states, weight, bias, targets, smoothing, spread)
        logits = logits.logits()
    return _SmoothedCrossEntropy.apply(logits.flatten(0, -2), targets.flatten(), smoothing, spread)


def _losses_and_gradient(
    logits: Tensor, targets: Tensor, smoothing: float, spread: Tensor | None
) -> tuple[Tensor, Tensor]:
    """`F.cross_entropy` of each row with its gradient written out, so one softmax serves both."""
    probabilities, right = logits.softmax(1), targets[:, None]
    # Any column gives the log of the softmax's divisor, but only the highest never underflows.
    log_total = logits.amax(1) - probabilities.amax(1).log()
    mean = logits.mean(1) if spread is None else logits.mv(spread.to(logits.dtype))
    expected = (1 - smoothing) * logits.gather(1, right)[:, 0] + smoothing * mean
    gradient = probabilities.scatter_add_(1, right, logits.new_full(right.shape, smoothing - 1))
    floor = smoothing / logits.size(1) if spread is None else smoothing * spread
    return log_total - expected, gradient.sub_(floor)


class _SmoothedCrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, targets: Tensor, smoothing: float, spread: Tensor | None
    ) -> Tensor:
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        losses, gradient = _losses_and_gradient(logits, targets, smoothing, spread)
        ctx.save_for_backward(gradient, targets != PAD)
        return (losses * (targets != PAD)).sum()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        gradient, real = ctx.saved_tensors
        return gradient * (upstream * real[:, None]), None, None, None


class _ProjectedCrossEntropy(torch.autograd.Function):
    """The output layer and the loss, a few rows at a time, so that logits never leave the cache."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor,
        targets: Tensor,
        smoothing: float,
        spread: Tensor | None,
    ) -> Tensor:
        of_states, of_weight, of_bias = map(torch.zeros_like, (states, weight, bias))
        total, size = states.new_zeros(()), max(_LEAST_ROWS, 2 * weight.size(1))
        weight = products.operand(weight)
        for start in range(0, len(states), size):
            rows = slice(start, start + size)
            count, inputs = len(targets[rows]), products.padded(states[rows])
            logits = products.times(inputs, weight.T)[:count].add_(bias)
            losses, gradient = _losses_and_gradient(logits, targets[rows], smoothing, spread)
            total += losses.sum()
            of_bias += gradient.sum(0)
            gradient = products.padded(gradient)
            of_states[rows] = products.times(gradient, weight)[:count]
            of_weight += products.times(gradient.T, inputs)
        ctx.save_for_backward(of_states, of_weight, of_bias)
        return total

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return *(upstream * each for each in ctx.saved_tensors), None, None, None
