"""Logistic regression with an L2 penalty, which cross-validation chooses."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median_low

import torch
from torch import Tensor

from leyden.models.image import calibration, likelihood

# Each is the inverse of scikit-learn's C, for features that are scaled to a length of 1.
PENALTIES = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001)
_WITHOUT_FOLDS, _CLEARLY = 0.1, 0.85
_FOLDS, _FOLDS_OF_MANY, _MANY = 5, 3, 10_000
# A typical second derivative of the loss, by which each direction's steps are evened out.
_CURVATURE = 0.03
_TOLERANCE, _VALUES_AT_ONCE = 1e-6, 2**22
_SPREAD = 1.5  # of the prior on the rescaling, which may have a strong penalty to make up for


@dataclass(frozen=True)
class Head:
    """A linear layer from raw features to logits.

    Attributes:
        out_of_fold: Each picture's logits, from a head that was fitted without its fold.
        judged: Whether that head had other pictures of its class to learn from.
        loss: That of those logits.
    """

    weight: Tensor
    bias: Tensor
    penalty: float
    out_of_fold: Tensor
    judged: Tensor
    loss: float


def folds_of(labels: Tensor, groups: Sequence[int]) -> Tensor:
    """Deal each class's groups of copies to the folds in turn."""
    strata = labels
    if labels.ndim == 2:  # by a picture's rarest label
        strata = labels.sum(0).masked_fill(labels == 0, torch.inf).argmin(1)
    members, dealt = defaultdict(list), dict[int, int]()
    for stratum, group in zip(strata.tolist(), groups, strict=True):
        members[stratum].append(group)
    # With more folds than a class has pictures, a fold would short only the classes that it tests.
    usual = median_low(len(set(each)) for each in members.values())
    count = max(2, min(usual, _FOLDS_OF_MANY if len(labels) > _MANY else _FOLDS))
    for each in members.values():
        for group in each:
            dealt.setdefault(group, len(dealt) % count)
    return torch.tensor([dealt[group] for group in groups])


def fit(
    features: Tensor,
    labels: Tensor,
    classes: int,
    folds: Tensor,
    *,
    balance: bool = False,
    penalty: float | None = None,
) -> Head:
    """Fit a head to all the pictures, and others that each leave out a fold.

    Those choose the penalty, by their loss once their logits have the best scale. That scale goes
    into the head, since a penalty that classifies well leaves it too unsure. With `balance`, so
    does the best multiple of the classes' log counts (Menon et al. 2021): weights alone do little
    for a rare class when the training pictures can all be told apart.
    """
    path = PenaltyPath(features, labels, classes, folds, balance)
    judged, counts = _judged(labels, folds), labels.bincount(minlength=classes) if balance else None
    offsets = torch.zeros(classes) if counts is None else counts.log().mean() - counts.log()
    weights = likelihood.picture_weights(labels[judged], balance)
    wanted = penalty or (None if judged.any() else _WITHOUT_FOLDS)
    best: Head | None = None
    for each, (weight, bias, logits) in path.along(wanted):
        scale, shift, loss = 1.0, 0.0, 0.0
        if judged.any():
            given = logits[judged], labels[judged], weights, offsets
            scale, shift, loss = calibration.rescaling(*given, _SPREAD)
        if wanted or best is None or loss < best.loss:
            bias, logits = (scale * x + shift * offsets for x in (bias, logits))
            best = Head(scale * weight, bias, each, logits, judged, loss)
        elif each < best.penalty / 5:  # two weaker ones have been worse
            break
    assert best is not None
    return best


def on_best_set(features: Tensor, sets: Sequence[slice], fitted: Callable[[Tensor], Head]) -> Head:
    """Return the head on the first set of features, unless another's loss is clearly lower.

    A few pictures cannot tell which features are only noise. Many can, so they get them all.
    """
    best: tuple[slice, Head] | None = None
    for columns in [slice(None)] if len(features) > _MANY else sets:
        head = fitted(features[:, columns])
        if best is None or head.loss < _CLEARLY * best[1].loss:
            best = columns, head
    assert best is not None
    weight = features.new_zeros(len(best[1].weight), features.shape[1])
    weight[:, best[0]] = best[1].weight
    return replace(best[1], weight=weight)


class PenaltyPath:
    """The regressions of all the folds at once, which then share each pass over the features.

    They are solved along the standardised features' principal axes, where L-BFGS needs few steps.
    """

    def __init__(
        self, features: Tensor, labels: Tensor, classes: int, folds: Tensor, balance: bool
    ) -> None:
        self.labels, self.classes, self.folds = labels, classes, folds
        self.axes, self.variances, self.centre = _principal_axes(features)
        self.points = features.new_empty(len(features), len(self.variances))
        for rows in _blocks(len(features), features.shape[1]):
            self.points[rows] = (features[rows] - self.centre) @ self.axes
        # A column for each fold's regression, and a last one for that on every picture.
        self.weights = torch.zeros(len(labels), int(folds.max()) + 2)
        for fold, column in enumerate(self.weights.T):
            column[folds != fold] = likelihood.picture_weights(labels[folds != fold], balance)

    def along(self, last: float | None) -> Iterator[tuple[float, tuple[Tensor, Tensor, Tensor]]]:
        """Yield each penalty with its weight, bias and out-of-fold logits, from the strongest.

        Each solution starts from the one before, so the way to a given penalty is no detour.
        """
        solution = torch.zeros(len(self.variances) + 1, self.weights.shape[1] * self.classes)
        for penalty in PENALTIES if last is None else [*(x for x in PENALTIES if x > last), last]:
            solution = self._solved(solution, penalty)
            whole = solution[:, -self.classes :]
            weight = (self.axes @ whole[:-1]).T
            logits = [
                self._logits(solution, rows)[torch.arange(len(self.folds[rows])), self.folds[rows]]
                for rows in _blocks(len(self.points), solution.shape[1])
            ]
            yield penalty, (weight, whole[-1] - weight @ self.centre, torch.cat(logits))

    def _solved(self, start: Tensor, penalty: float) -> Tensor:
        """A solution has a row for each axis, and a last one for the bias."""
        count, one = len(self.points), torch.ones(1)
        decay = torch.cat([torch.full_like(self.variances, penalty / count), 0 * one])[:, None]
        steps = (_CURVATURE * torch.cat([self.variances, 3 * one])[:, None] + decay).rsqrt()

        def objective(point: Tensor) -> tuple[Tensor, Tensor]:
            solution = point * steps
            gradient = decay * solution
            total = (gradient * solution).sum(dtype=torch.float64) / 2
            for rows in _blocks(count, solution.shape[1]):
                given = self._logits(solution, rows), self.labels[rows], self.weights[rows] / count
                loss, errors = likelihood.cross_entropy(*given)
                total += loss
                gradient[:-1].addmm_(self.points[rows].T, errors.flatten(1))
                gradient[-1] += errors.flatten(1).sum(0)
            return total, gradient * steps

        return likelihood.minimised(objective, start / steps, _TOLERANCE) * steps

    def _logits(self, solution: Tensor, rows: slice) -> Tensor:
        """Return [rows, regressions, classes]."""
        logits = torch.addmm(solution[-1], self.points[rows], solution[:-1])
        return logits.unflatten(1, (-1, self.classes))


def _principal_axes(features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return a map from centred features to those axes, the variance along each, and the centre."""
    count, width = features.shape
    deviation, centre = torch.std_mean(features, 0, correction=0)
    # A feature that hardly varies holds only rounding, which must not be blown up.
    scale = 1 / (deviation.clamp(min=1e-3 * float(deviation.mean()) + 1e-12) * width**0.5)
    if count < width:  # the smaller of the two products has the same eigenvalues
        scaled = ((features - centre) * scale).double()
        variances, vectors = torch.linalg.eigh(scaled @ scaled.T / count)
        vectors = scaled.T @ vectors / (count * variances.clamp(min=1e-12)).sqrt()
    else:
        parts = ((features[rows] - centre) * scale for rows in _blocks(count, width))
        variances, vectors = torch.linalg.eigh(sum((x.T @ x).double() for x in parts) / count)
    kept = variances > 1e-9
    return scale[:, None] * vectors[:, kept].float(), variances[kept].float(), centre


def _judged(labels: Tensor, folds: Tensor) -> Tensor:
    if labels.ndim == 2:
        return torch.full((len(labels),), bool(folds.any()))
    spread = Counter(label for label, _ in set(zip(labels.tolist(), folds.tolist(), strict=True)))
    return torch.tensor([spread[label] > 1 for label in labels.tolist()])


def _blocks(count: int, width: int) -> Iterator[slice]:
    size = max(1, _VALUES_AT_ONCE // width)
    return (slice(start, start + size) for start in range(0, count, size))
