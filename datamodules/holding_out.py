"""Choosing examples to hold out, so that none has a twin left in training."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from leyden.errors import require


class HeldOutRecord:
    """What a checkpoint's run held out, and what this one does, as digests by the text's name.

    A draw changes with one added example, and would then score a model on what it has learnt.
    """

    def __init__(self) -> None:
        self.before: Mapping[str, Sequence[int]] = {}
        self.now: dict[str, list[int]] = {}

    def recalled(self, name: str, digests: np.ndarray) -> np.ndarray | None:
        """Mark the examples that were held out before, unless this is other data."""
        before = self.before.get(name, ())
        found = np.isin(digests, before)
        same_data = 2 * len(np.unique(digests[found])) > len(before)
        return found if same_data and not found.all() else None

    def note(self, name: str, digests: np.ndarray) -> None:
        self.now[name] = np.unique(digests).tolist()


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
