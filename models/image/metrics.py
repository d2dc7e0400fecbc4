"""Accuracy and loss, from whole numbers, so that they are the same on any number of ranks."""

import torch
import torch.nn.functional as F
from torch import Tensor

_ONE = 2**24


def places(scores: Tensor, labels: Tensor) -> Tensor:
    """Return how many classes come before each label. Of equals, the earlier class comes first."""
    own = scores.gather(1, labels[:, None])
    earlier = torch.arange(scores.shape[1], device=scores.device) < labels[:, None]
    return torch.where(earlier, scores >= own, scores > own).sum(1)


def tally(scores: Tensor, labels: Tensor, losses: Tensor | None = None) -> Tensor:
    """Return the count of pictures, and their summed loss, top-1 and top-5, which `means` reads.

    The loss is plain cross-entropy, unless each picture's is given.
    """
    losses = F.cross_entropy(scores, labels, reduction="none") if losses is None else losses
    place = places(scores, labels)
    columns = (torch.ones_like(place), (losses.float() * _ONE).round(), place < 1, place < 5)
    return torch.stack([column.long().sum() for column in columns])


def means(sums: list[int]) -> dict[str, float]:
    """Return the loss, top-1 and top-5 of a tally, or of several added up."""
    count, loss, first, among_five = sums
    return {"loss": loss / _ONE / count, "top1": first / count, "top5": among_five / count}


def by_class(confusion: Tensor) -> dict[str, Tensor]:
    """Return each class's scores from [true, predicted] counts. Undefined ones are NaN."""
    right, true, predicted = confusion.diagonal().double(), confusion.sum(1), confusion.sum(0)
    return {
        "precision": right / predicted,
        "recall": right / true,
        "f1": 2 * right / (true + predicted),
    }
