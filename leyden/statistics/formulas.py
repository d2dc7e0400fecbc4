"""Each formula's score on many resamples at once."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from leyden.statistics.items import Statistics

# From how often each item is drawn, [items, resamples], to [resamples] scores.
Scorer = Callable[[np.ndarray], np.ndarray]
_CHRF_BETA = 2


def scorer(statistics: Statistics) -> Scorer:
    """Return a function that scores resamples. An undefined score is NaN."""
    formula, values = statistics
    if formula in _OF_SUMS:
        return partial(_of_sums, _OF_SUMS[formula], values.astype(float))
    if formula in ("balanced_accuracy", "macro_f1"):
        return _of_classes(formula, *values.T)
    if formula == "auc":
        return _auc(*values.T)
    labels = [_average_precision(*each.T) for each in values.swapaxes(0, 1) if each[:, 1].any()]
    return lambda counts: _mean_of_defined(
        np.reshape([each(counts) for each in labels], (-1, counts.shape[1])).T
    )


def score(statistics: Statistics) -> float:
    """Return the score of all the items, each taken once."""
    return float(scorer(statistics)(np.ones((len(statistics.values), 1)))[0])


def is_biased(statistics: Statistics) -> bool:
    """Whether it is a mean over classes whose biases add up, where their noise averages out."""
    formula, values = statistics
    by_label = formula == "ratio" and values.shape[1] > 1
    return by_label or formula in ("macro_f1", "average_precision")


def of_each_item(statistics: Statistics) -> tuple[np.ndarray, np.ndarray]:
    """Return how well each item alone was answered, and its size, such as its number of words."""
    formula, values = statistics
    if formula in _OF_SUMS:
        sizes = values[..., 1].sum(1)
        return np.nan_to_num(_mean_of_defined(_OF_SUMS[formula](values.astype(float)))), sizes
    first, second = np.moveaxis(values, -1, 0)
    if formula in ("balanced_accuracy", "macro_f1"):
        return (first == second).astype(float), np.ones(len(values))
    # The share of items that it is on the right side of.
    places = first.argsort(0, stable=True).argsort(0) / max(1, len(values) - 1)
    right = np.where(second > 0, places, 1 - places)
    return right.reshape(len(values), -1).mean(1), np.ones(len(values))


def _of_sums(formula: Scorer, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return _mean_of_defined(formula(np.tensordot(counts, values, (0, 0))))


def _ratio(sums: np.ndarray) -> np.ndarray:
    return _divided(sums[..., 0], sums[..., 1])


def _bleu(sums: np.ndarray) -> np.ndarray:
    """Papineni et al. 2002, with sacreBLEU's smoothing: each order with no match halves again."""
    length, wanted = sums[..., 0], sums[..., 1]
    matches, totals = np.split(sums[..., 2:], 2, axis=-1)
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, -1))
    precision = np.prod(_divided(smoothed, totals, 0), -1) ** (1 / totals.shape[-1])
    brevity = np.exp(np.minimum(0, 1 - _divided(wanted, length, np.inf)))
    return 100 * brevity * precision * matches.any(-1)


def _chrf(sums: np.ndarray) -> np.ndarray:
    """Popović 2015. As in sacreBLEU, an order that either side lacks is left out."""
    given, wanted, matches = (sums[..., at::3] for at in range(3))
    used = (given > 0) & (wanted > 0)
    precision, recall = (
        _divided((_divided(matches, x, 0) * used).sum(-1), used.sum(-1), 0) for x in (given, wanted)
    )
    weight = _CHRF_BETA**2
    return 100 * _divided((1 + weight) * precision * recall, weight * precision + recall, 0)


def _of_classes(formula: str, true: np.ndarray, predicted: np.ndarray) -> Scorer:
    size = int(max(true.max(), predicted.max())) + 1
    right, there, said = (
        _summing(x, size, weights)
        for x, weights in ((true, true == predicted), (true, 1), (predicted, 1))
    )
    above, below = (right, there) if formula == "balanced_accuracy" else (2 * right, there + said)
    return lambda counts: _mean_of_defined(_divided(above @ counts, below @ counts).T)


def _average_precision(scores: np.ndarray, is_true: np.ndarray) -> Scorer:
    """Only the true items' scores matter as thresholds, so items are summed between those."""
    thresholds = np.unique(-scores[is_true > 0])
    steps = np.searchsorted(thresholds, -scores)
    true, every = (_summing(steps, len(thresholds) + 1, x)[:-1] for x in (is_true, 1))

    def of(counts: np.ndarray) -> np.ndarray:
        found = true @ counts
        precisions = found.cumsum(0) / np.maximum((every @ counts).cumsum(0), 1)
        return _divided((found * precisions).sum(0), found.sum(0))

    return of


def _auc(scores: np.ndarray, is_true: np.ndarray) -> Scorer:
    levels, steps = np.unique(scores, return_inverse=True)
    sides = [_summing(steps, len(levels), x) for x in (is_true, 1 - is_true)]

    def of(counts: np.ndarray) -> np.ndarray:
        true, false = (each @ counts for each in sides)
        beaten = false.cumsum(0) - false / 2  # a tie counts half
        return _divided((true * beaten).sum(0), true.sum(0) * false.sum(0))

    return of


def _summing(groups: np.ndarray, size: int, weights: np.ndarray | int) -> sparse.csr_array:
    """Return the [groups, items] matrix that adds up each group's items."""
    values = np.broadcast_to(weights, groups.shape).astype(float)
    (kept,) = values.nonzero()
    return sparse.csr_array((values[kept], (groups[kept].astype(int), kept)), (size, len(groups)))


def _mean_of_defined(parts: np.ndarray) -> np.ndarray:
    return _divided(np.nansum(parts, -1), (~np.isnan(parts)).sum(-1))


def _divided(above: np.ndarray, below: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    return np.divide(above, below, out=np.full(above.shape, float(otherwise)), where=below != 0)


_OF_SUMS: dict[str, Scorer] = {"ratio": _ratio, "bleu": _bleu, "chrf": _chrf}
