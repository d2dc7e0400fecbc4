"""Whether two systems differ by more than their test items and their seeds can explain."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from leyden.statistics import formulas
from leyden.statistics.bootstrap import CONFIDENCE, resampled
from leyden.statistics.items import Statistics

Seeds = Sequence[Statistics]  # one metric's, from each run of a system


class Difference(NamedTuple):
    """The second system's mean score less the first's, its interval, and a two-sided p-value."""

    difference: float
    low: float
    high: float
    p: float


def differences(pairs: Sequence[tuple[Seeds, Seeds]]) -> list[Difference]:
    """Test pairs of systems, all of which were scored on the same items."""
    distinct = {id(run): run for pair in pairs for system in pair for run in system}
    scores = dict(zip(distinct, resampled(list(distinct.values())), strict=True))
    systems = ([_System(x, np.array([scores[id(run)] for run in x])) for x in y] for y in pairs)
    return [_difference(*pair) for pair in systems]


def holm(p_values: Sequence[float]) -> list[float]:
    """Return Holm's (1979) adjusted p-values, which bound the chance of any false finding."""
    adjusted, highest = list(p_values), 0.0
    for passed, at in enumerate(np.argsort(p_values, stable=True)):
        adjusted[at] = highest = min(1.0, max(highest, (len(p_values) - passed) * p_values[at]))
    return adjusted


class _System:
    """A system's runs, their scores, and their [runs, resamples] scores."""

    def __init__(self, runs: Seeds, resamples: np.ndarray) -> None:
        self.runs, self.resamples = runs, resamples
        self.scores = np.array([formulas.score(run) for run in runs])

    def training_variance(self) -> float:
        """Return the variance of a seed's score, were the test set endless.

        Seeds also differ because each is lucky with other items. Resampling counts that already.
        """
        luck = np.nanvar(self.resamples - self.resamples.mean(0), axis=1).sum()
        return max(0.0, self.scores.var(ddof=1) - luck / (len(self.runs) - 1))


def _difference(first: _System, second: _System) -> Difference:
    """A t-test whose variance has a part from the items and a part from each system's seeds."""
    size = len(first.runs[0].values)
    difference = float(second.scores.mean() - first.scores.mean())
    if size < 2:
        return Difference(difference, -math.inf, math.inf, 1.0)
    of_items = np.nanvar(second.resamples.mean(0) - first.resamples.mean(0)) * size / (size - 1)
    of_seeds, degrees = _training_noise(first, second)
    variance, floor = float(of_items) + of_seeds, _lowest_p([*first.runs, *second.runs])
    if variance < 1e-24:
        return Difference(difference, difference, difference, floor if difference else 1.0)
    # Satterthwaite would square both shares. But with three seeds, theirs often looks small by
    # chance, above all if only one system is noisy, and equal systems would differ 8% of the time.
    freedom = 1 / (of_items / variance / (size - 1) + math.sqrt(of_seeds / variance) / degrees)
    margin = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * math.sqrt(variance)
    p = 2 * float(stdtr(freedom, -abs(difference) / math.sqrt(variance)))
    return Difference(difference, difference - margin, difference + margin, max(p, floor))


def _training_noise(*systems: _System) -> tuple[float, float]:
    """Return the variance that seeds add to a difference, and its degrees of freedom (Welch)."""
    seeded = [(each, len(each.runs)) for each in systems if len(each.runs) > 1]
    parts = [(each.training_variance() / seeds, seeds - 1) for each, seeds in seeded]
    if len(seeded) == 1:  # a lone run is taken to vary as much as the other system's do
        parts = [(parts[0][0] + seeded[0][0].scores.var(ddof=1), parts[0][1])]
    if (total := float(sum(part for part, _ in parts))) < 1e-24:
        return 0.0, math.inf
    return total, total**2 / sum(part**2 / degrees for part, degrees in parts)


def _lowest_p(runs: Seeds) -> float:
    """Return the chance that all the items on which runs differ favour one system, by coin."""
    first, *others = (run.values.reshape(len(run.values), -1) for run in runs)
    if any(each.shape != first.shape for each in others):  # as with other sets of labels
        return 0.0
    differing = np.any([(each != first).any(1) for each in others], axis=0)
    return min(1.0, 2.0 ** (1 - int(differing.sum())))
