"""Scores on items that are drawn with replacement (Efron 1979; Koehn 2004).

`scipy.stats.bootstrap` would copy every item's row for each resample. Here a resample is how often
each item was drawn, and one product scores many of them, for every run alike.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from leyden.statistics import formulas
from leyden.statistics.items import Statistics

RESAMPLES = 2000
CONFIDENCE = 0.95
_COUNTS_AT_ONCE = 1 << 21


def resampled(statistics: Sequence[Statistics]) -> np.ndarray:
    """Return [statistics, resamples] scores. All are of the same items, and get the same draws."""
    scorers, size = [formulas.scorer(each) for each in statistics], len(statistics[0].values)
    random, step = np.random.default_rng(0), max(1, _COUNTS_AT_ONCE // size)
    scores = []
    for start in range(0, RESAMPLES, step):
        draws = random.integers(size, size=(min(step, RESAMPLES - start), size))
        counts = np.array([np.bincount(each, minlength=size) for each in draws], dtype=float)
        counts = np.ascontiguousarray(counts.T)
        scores.append([scorer(counts) for scorer in scorers])
    return np.concatenate(scores, axis=1)


def intervals(statistics: Mapping[str, Statistics]) -> dict[str, tuple[float, float]]:
    """Return each score's percentile interval, over the resamples in which it is defined."""
    each = list(statistics.values())
    bounds = map(_interval, each, resampled(each))
    return dict(zip(statistics, bounds, strict=True))


def _interval(statistics: Statistics, scores: np.ndarray) -> tuple[float, float]:
    tail = (1 - CONFIDENCE) / 2
    low, high = np.nanquantile(scores, [tail, 1 - tail]).tolist()
    if not formulas.is_biased(statistics):
        return low, high
    # The score has the bias once, and its resamples have it twice.
    score = formulas.score(statistics)
    shift = 2 * (score - float(np.nanmean(scores)))
    least, most = (
        (0.0, 1.0) if np.nanmax(scores) <= 1 and np.nanmin(scores) >= 0 else (-np.inf, np.inf)
    )
    return max(least, min(low + shift, score)), min(most, max(high + shift, score))
