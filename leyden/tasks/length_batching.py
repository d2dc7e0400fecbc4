"""Batches of sentences of similar length, within a budget of tokens."""

from collections.abc import Sequence

import numpy as np


def cut_by_tokens(lengths: np.ndarray, budget: int) -> list[int]:
    """Return the bounds of batches over rising `lengths`, each within `budget` once padded.

    A sentence longer than the budget gets a batch of its own.
    """
    bounds = [0]
    while (start := bounds[-1]) < len(lengths):
        window = lengths[start : start + budget // max(1, int(lengths[start]))]
        fitting = np.count_nonzero(window * np.arange(1, len(window) + 1) <= budget)
        bounds.append(start + max(1, int(fitting)))
    return bounds


def batches_by_length(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Group the indices of sentences of similar length into batches of `budget` tokens."""
    order = np.argsort(lengths, kind="stable")
    bounds = cut_by_tokens(np.asarray(lengths, dtype=np.int64)[order], budget)
    return [order[bounds[i] : bounds[i + 1]].tolist() for i in range(len(bounds) - 1)]
