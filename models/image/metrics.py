"""A classifier's scores, from whole numbers where ranks add them up, so that all agree."""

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


def sums(logits: Tensor, labels: Tensor, temperature: float = 1.0) -> Tensor:
    """Return the count of pictures, and their summed cross-entropy, top-1 and top-5."""
    losses = F.cross_entropy(logits / temperature, labels, reduction="none")
    ranks = label_ranks(logits, labels)
    columns = (torch.ones_like(ranks), (losses.float() * _LOSS_SCALE).round(), ranks < 1, ranks < 5)
    return torch.stack([column.long().sum() for column in columns])


def means(totals: list[int]) -> dict[str, float]:
    """Return the loss, top-1 and top-5 from one batch's `sums`, or from several added up."""
    count, loss, top1, top5 = totals
    return {"loss": loss / _LOSS_SCALE / count, "top1": top1 / count, "top5": top5 / count}


def of_counts(right: Tensor, true: Tensor, predicted: Tensor) -> dict[str, Tensor]:
    """Return each class's scores from its counts of pictures. Undefined ones are NaN."""
    right = right.double()
    return {
        "precision": right / predicted,
        "recall": right / true,
        "f1": 2 * right / (true + predicted),
    }


def macro(scores: Tensor) -> float:
    """Return the mean over the classes whose score is defined, or 0 if there are none."""
    return float(scores.nanmean().nan_to_num())


def balanced(right: Tensor, true: Tensor, predicted: Tensor) -> dict[str, float]:
    """Return the scores in which every class counts alike, as scikit-learn defines them."""
    found = of_counts(right, true, predicted)
    return {"balanced_accuracy": macro(found["recall"]), "macro_f1": macro(found["f1"])}


def average_precision(scores: Tensor, marks: Tensor) -> Tensor:
    """Return each label's mean precision at its true pictures. Both are [pictures, labels].

    Pictures of equal scores are taken together, as at any one threshold they must be.
    """
    ranked, order = (-scores.T).contiguous().sort(1)
    true = marks.T.double().gather(1, order)
    taken = torch.searchsorted(ranked, ranked, right=True)
    return (true * true.cumsum(1).gather(1, taken - 1) / taken).sum(1) / true.sum(1)
