"""Choosing examples to hold out, so that none has a twin left in training."""

from collections.abc import Hashable, Iterable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from leyden.errors import require


def groups_of(*keys: Iterable[Hashable]) -> np.ndarray:
    """Number the groups of examples that are joined, directly or not, by sharing any key.

    Args:
        keys: For each kind of key, such as a pair's source and its target, every example's.
    """
    firsts = []
    for column in keys:
        seen: dict[Hashable, int] = {}
        firsts.append(np.fromiter((seen.setdefault(x, n) for n, x in enumerate(column)), np.int64))
    size = len(firsts[0])
    ends = np.tile(np.arange(size), len(firsts)), np.concatenate(firsts)
    links = coo_array((np.ones(len(ends[0]), dtype=bool), ends), shape=(size, size))
    return connected_components(links, directed=False)[1]


def whole_groups(groups: np.ndarray, order: np.ndarray, count: int) -> np.ndarray:
    """Return the sorted indices of whole groups, with up to `count` examples in all.

    Groups are taken as their examples come in `order`, passing over those that no longer fit. If
    none fits, the smallest is taken.
    """
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    require(
        len(sizes) > 1,
        "There is no validation data, and none can be held out: the examples all repeat one "
        "another. Give validation data of its own.",
    )
    taken = np.zeros(len(sizes), dtype=bool)
    for group in groups[order]:
        if count == 0:
            break
        if not taken[group] and sizes[group] <= count:
            taken[group], count = True, count - sizes[group]
    if not taken.any():
        taken[sizes.argmin()] = True
    return np.flatnonzero(taken[groups])
