"""Cross-entropy with its gradient, and L-BFGS, for the convex fits that need no training loop."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def probabilities(logits: Tensor, multi_label: bool) -> Tensor:
    return logits.sigmoid() if multi_label else logits.softmax(-1)


def balancing_weights(counts: Tensor) -> Tensor:
    """Return a weight for each class's pictures, with which the classes count alike.

    They average 1 over the pictures, as scikit-learn's `balanced` weights do.
    """
    return counts.sum() / (counts > 0).sum() / counts.clamp(min=1)


def picture_weights(labels: Tensor, balance: bool) -> Tensor:
    if balance and labels.ndim == 1:
        return balancing_weights(labels.bincount())[labels]
    return torch.ones(len(labels))


def cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weighted sum of the pictures' losses, and its gradient in the logits.

    Args:
        logits: [pictures, models, classes].
        labels: A class for each picture, or [pictures, classes] of 0 and 1.
        weights: [pictures, models].
    """
    if labels.ndim == 2:
        targets = labels[:, None].to(logits.dtype).expand_as(logits)
        losses = F.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(2)
        errors = logits.sigmoid() - targets
    else:
        rows, logs = torch.arange(len(labels)), logits.log_softmax(2)
        losses, errors = -logs[rows, :, labels], logs.exp()
        errors[rows, :, labels] -= 1
    return (weights * losses).sum(dtype=torch.float64), errors.mul_(weights[:, :, None])


def minimised(
    objective: Callable[[Tensor], tuple[Tensor, Tensor]],
    start: Tensor,
    tolerance: float,
    iterations: int = 100,
) -> Tensor:
    """Return the minimum of a function that gives its value and its gradient."""
    point = start.clone()
    search = torch.optim.LBFGS(
        [point],
        max_iter=iterations,
        tolerance_change=tolerance,
        history_size=8,
        line_search_fn="strong_wolfe",
    )

    def evaluate() -> Tensor:
        value, point.grad = objective(point)
        return value

    search.step(evaluate)
    return point
