"""What is fitted to held-out pictures: a temperature, and a threshold for each label."""

from typing import NamedTuple

import torch
from torch import Tensor

from leyden.models.image import likelihood

# The deviation of a prior on the temperature's logarithm. A few validation pictures that are all
# right would otherwise drive it to 0, and every probability to 1.
_SPREAD = 0.5


class Calibration(NamedTuple):
    """How logits become probabilities, and those become labels.

    Attributes:
        thresholds: The least probability at which each label is given. By default it is a half.
    """

    temperature: float = 1.0
    thresholds: list[float] | None = None

    def probabilities(self, logits: Tensor, multi_label: bool) -> Tensor:
        return likelihood.probabilities(logits / self.temperature, multi_label)

    def unscaled(self) -> "Calibration":
        """Return one with no temperature, whose thresholds give the same labels."""
        if self.thresholds is None or self.temperature == 1:
            return Calibration(1.0, self.thresholds)
        logits = torch.tensor(self.thresholds, dtype=torch.float64).logit() * self.temperature
        return Calibration(1.0, logits.sigmoid().tolist())

    def limits(self, labels: int) -> list[float]:
        return self.thresholds or [0.5] * labels

    def given(self, probabilities: Tensor) -> Tensor:
        """Mark the labels that reach their thresholds."""
        limits = self.limits(probabilities.shape[-1])
        return probabilities.double() >= torch.tensor(limits, dtype=torch.float64)


class Rescaling(NamedTuple):
    """The best `scale * logits + shift * offsets`, and its mean loss."""

    scale: float
    shift: float
    loss: float


def rescaling(
    logits: Tensor, labels: Tensor, weights: Tensor, offsets: Tensor, spread: float
) -> Rescaling:
    """Fit both numbers by likelihood, under normal priors on the shift and the scale's log."""
    logits, weights, offsets = logits.double()[:, None], weights.double()[:, None], offsets.double()

    def objective(point: Tensor) -> tuple[Tensor, Tensor]:
        scaled = point[0].clamp(max=20).exp() * logits  # a line search may try any step
        loss, errors = likelihood.cross_entropy(scaled + point[1] * offsets, labels, weights)
        gradient = torch.stack([(errors * scaled).sum(), (errors * offsets).sum()])
        prior = point.square().sum() / (2 * spread**2)
        return (loss + prior) / len(labels), (gradient + point / spread**2) / len(labels)

    best = likelihood.minimised(objective, torch.zeros(2, dtype=torch.float64), 1e-9)
    return Rescaling(float(best[0].exp()), float(best[1]), float(objective(best)[0]))


def temperature(logits: Tensor, labels: Tensor, balance: bool = False) -> float:
    """Temperature scaling (Guo et al. 2017). With `balance`, every class counts alike."""
    weights, offsets = likelihood.picture_weights(labels, balance), torch.zeros(logits.shape[1])
    return 1 / rescaling(logits, labels, weights, offsets, _SPREAD).scale


def best_thresholds(probabilities: Tensor, marks: Tensor) -> list[float]:
    """Return the threshold that gives each label its highest F1. Both are [pictures, labels].

    It lies midway between two pictures. It stays at a half if that is as good, or if no picture
    has the label.
    """
    found = []
    for own, true in zip(probabilities.double().T, marks.double().T, strict=True):
        scores, order = own.sort(descending=True, stable=True)
        below = torch.cat([scores[1:], scores.new_zeros(1)])
        f1 = 2 * true[order].cumsum(0) / (true.sum() + torch.arange(1, len(own) + 1))
        f1[scores == below] = 0  # no threshold parts equal scores
        at_half = 2 * true[own >= 0.5].sum() / (true.sum() + (own >= 0.5).sum())
        best = f1.argmax()
        found.append(float(scores[best] + below[best]) / 2 if f1[best] > at_half else 0.5)
    return found
