"""Accuracy and loss, from whole numbers, so that they are the same on any number of ranks."""

import torch
import torch.nn.functional as F
from torch import Tensor

_LOSS_SCALE = 2**24


def label_ranks(logits: Tensor, labels: Tensor) -> Tensor:
    """Return how many classes come before each label. Of equals, the earlier class comes first."""
    own = logits.gather(1, labels[:, None])
    earlier = torch.arange(logits.shape[1], device=logits.device) < labels[:, None]
    return torch.where(earlier, logits >= own, logits > own).sum(1)


def accuracies(logits: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """Return a batch's top-1 and top-5 accuracy."""
    ranks = label_ranks(logits, labels)
    return {f"top{k}": (ranks < k).sum() / len(labels) for k in (1, 5)}


def sums(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the count of pictures, and their summed cross-entropy, top-1 and top-5."""
    losses, ranks = F.cross_entropy(logits, labels, reduction="none"), label_ranks(logits, labels)
    columns = (torch.ones_like(ranks), (losses.float() * _LOSS_SCALE).round(), ranks < 1, ranks < 5)
    return torch.stack([column.long().sum() for column in columns])


def means(totals: list[int]) -> dict[str, float]:
    """Return the loss, top-1 and top-5 from one batch's `sums`, or from several added up."""
    count, loss, top1, top5 = totals
    return {"loss": loss / _LOSS_SCALE / count, "top1": top1 / count, "top5": top5 / count}


def by_class(confusion: Tensor) -> dict[str, Tensor]:
    """Return each class's scores from [true, predicted] counts. Undefined ones are NaN."""
    right, true, predicted = confusion.diagonal().double(), confusion.sum(1), confusion.sum(0)
    return {
        "precision": right / predicted,
        "recall": right / true,
        "f1": 2 * right / (true + predicted),
    }
