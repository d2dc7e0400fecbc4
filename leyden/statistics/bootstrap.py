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
    tail = (1 - CONFIDENCE) / 2
    bounds = np.nanquantile(resampled(list(statistics.values())), [tail, 1 - tail], axis=1)
    return dict(zip(statistics, map(tuple, bounds.T.tolist()), strict=True))
