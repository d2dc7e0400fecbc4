"""What validation teaches about a model's scores: how to mix them, and how sure they make it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

# The paths' shares of a score that validation tries.
PATH_WEIGHTS = (0.0, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1.0)
_SUREST = 1e-6


@dataclass
class Calibration:
    """It is kept beside the weights as plain values, out of reach of averaging and half precision.

    Attributes:
        path_weight: The best of `PATH_WEIGHTS`, if there were two models to mix.
        answers: For each path weight, the slope and the intercept of Platt scaling.
        facts: For each method, a logistic regression: `slopes` for a fact's features, an
            `intercept`, and an offset for some `relations`, by number.
        vectors: The `mrr` of some validation `queries`, and the MRR of the vectors `alone`.
    """

    path_weight: float | None = None
    answers: dict[float, list[float]] = field(default_factory=dict)
    facts: dict[str, dict[str, Any]] = field(default_factory=dict)
    vectors: dict[str, float] = field(default_factory=dict)

    def answer_probability(self, odds: Tensor, path_weight: float) -> Tensor:
        """Turn `share_odds` into chances. Without validation they stay the softmax's shares."""
        nearest = min(self.answers, key=lambda each: abs(each - path_weight), default=None)
        slope, intercept = (1.0, 0.0) if nearest is None else self.answers[nearest]
        return (slope * odds + intercept).sigmoid()

    def fact_odds(self, method: str, features: Tensor, relation: Tensor) -> Tensor:
        """Turn `facts.features` into log odds. Without validation they are the softmaxes' mean."""
        features = features.cpu().double()
        if (fitted := self.facts.get(method)) is None:
            return features[..., 1].flatten(1).mean(1)
        offsets = [fitted["relations"].get(each, 0.0) for each in relation.tolist()]
        products = features.flatten(1) * features.new_tensor(fitted["slopes"])
        return products.sum(1) + features.new_tensor(offsets) + fitted["intercept"]


def share_odds(scores: Tensor, total: Tensor) -> Tensor:
    """Return the log odds of each answer's share of a softmax, given the log of its total."""
    share = (scores.double() - total.double()).clamp(max=-_SUREST)
    return share - (-share.expm1()).log()


def fit_answers(odds: Tensor, is_right: Tensor) -> list[float]:
    """Return a slope and an intercept. The slope is never negative, so the order is kept."""
    slopes, intercept = logistic_regression(odds[:, None], is_right)
    if slopes[0] < 0:
        slopes, intercept = logistic_regression(torch.zeros_like(odds)[:, None], is_right)
    return [float(slopes[0]), intercept]


def fit_facts(features: Tensor, relation: Tensor, is_true: Tensor) -> Mapping[str, Any]:
    """Relations differ in how high their true facts score, so each gets an offset of its own."""
    relations, place = relation.unique(return_inverse=True)
    features = features.flatten(1)
    slopes, intercept = logistic_regression(features, is_true, F.one_hot(place))
    own, offsets = slopes.split([features.shape[1], len(relations)])
    by_relation = dict(zip(relations.tolist(), offsets.tolist(), strict=True))
    return {"slopes": own.tolist(), "intercept": intercept, "relations": by_relation}


def logistic_regression(
    features: Tensor, labels: Tensor, indicators: Tensor | None = None
) -> tuple[Tensor, float]:
    """Return the slopes of the features and of any indicators, and the intercept.

    Each slope has a standard normal prior, once its feature is standardised, which keeps a few
    examples from giving certainty. The intercept's is a hundred times as wide.
    """
    features, labels = features.double(), labels.double()
    extra = features[:, :0] if indicators is None else indicators.double()
    mean, scale = features.mean(0), features.std(0, correction=0).clamp(min=1e-6)
    design = torch.cat([(features - mean) / scale, extra, torch.ones_like(labels)[:, None]], 1)
    prior = F.pad(design.new_ones(design.shape[1] - 1), (0, 1), value=1e-4)
    weights = torch.zeros_like(prior)

    def loss(at: Tensor) -> Tensor:
        fit = F.binary_cross_entropy_with_logits(design @ at, labels, reduction="sum")
        return fit + (prior * at.square()).sum() / 2

    for _ in range(50):  # Newton's method, with steps halved where they overshoot
        chances = (design @ weights).sigmoid()
        gradient = design.T @ (chances - labels) + prior * weights
        curvature = (design.T * chances * (1 - chances)) @ design + prior.diag()
        step, before = torch.linalg.solve(curvature, gradient), loss(weights)
        if gradient @ step < 1e-10:
            break
        tried = (weights - step / 2**halved for halved in range(30))
        weights = next((each for each in tried if loss(each) <= before), weights)
    slopes = weights[: len(scale)] / scale
    return torch.cat([slopes, weights[len(scale) : -1]]), float(weights[-1] - slopes @ mean)
