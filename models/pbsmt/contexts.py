"""Words described by the company they keep, and compared by those descriptions."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from leyden.models.pbsmt.sentences import BOUNDARY, FIRST_WORD, Sentences

_NEIGHBOURS = 10
_SMOOTHING = 0.1


def window(width: int) -> list[int]:
    """Return the offsets within a distance on either side."""
    return [offset for offset in range(-width, width + 1) if offset]


def count_contexts(
    sentences: Sentences,
    offsets: Sequence[int],
    shape: tuple[int, int],
    spans: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None,
) -> sparse.csr_array:
    """Count the words at some offsets from each word. Rows start at FIRST_WORD, columns at 0.

    Args:
        sentences: Where to look.
        offsets: With only one, the sentence's edge counts as a word.
        shape: Words and contexts with ids from these on are left out.
        spans: Other words to describe, and the first and last place that each stands for.
    """
    everywhere = np.arange(len(sentences.words))
    words, first, last = spans or (sentences.words, everywhere, everywhere)
    total = sparse.csr_array(shape, dtype=np.float32)
    for offset, times in zip(*np.unique(offsets, return_counts=True), strict=True):
        near = sentences.neighbours(offset)[first if offset < 0 else last]
        kept = (words < shape[0]) & (near < shape[1]) & ((near != BOUNDARY) | (len(offsets) == 1))
        weights = np.full(kept.sum(), times, dtype=np.float32)
        total += sparse.csr_array((weights, (words[kept], near[kept])), shape=shape)
    return total[FIRST_WORD:]


def unit(rows: np.ndarray) -> np.ndarray:
    """Scale rows to length 1, in place."""
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(min=1e-9)[:, None]
    return rows


def centred(rows: np.ndarray) -> np.ndarray:
    """Make rows unit-length departures from the average direction, in place."""
    rows -= unit(rows).mean(axis=0)
    return unit(rows)


def residuals(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return how far counts are from chance; roots even out the noise."""
    return np.sqrt(counts + _SMOOTHING) - np.sqrt(expected + _SMOOTHING)


def count_residuals(counts: np.ndarray) -> np.ndarray:
    """Describe words by the residuals of their contexts."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / max(counts.sum(), 1))
    return centred(residuals(counts, expected))


def whitened(sides: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Damp the strongest directions, which tell topics apart but not the words within one."""
    values, axes = np.linalg.eigh(sum(rows.T @ rows for rows in sides))
    axes /= (values.clip(min=0) + values.mean() + 1e-9) ** 0.25
    return [unit(rows @ axes) for rows in sides]


def similarity(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return CSLS: twice the cosine, less each word's mean cosine to its nearest neighbours."""
    cosines = first @ second.T
    crowding = []
    for side in (cosines, cosines.T):
        nearest = min(_NEIGHBOURS, side.shape[1])
        blocks = (side[at : at + 256].copy() for at in range(0, len(side), 256))
        tops = [np.partition(block, -nearest)[:, -nearest:].mean(axis=1) for block in blocks]
        crowding.append(np.concatenate(tops))
    cosines *= 2
    cosines -= crowding[0][:, None]
    cosines -= crowding[1]
    return cosines


def mutual_best(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns that are each other's best match."""
    columns = scores.argmax(axis=1)
    rows = np.flatnonzero(scores.max(axis=1) >= scores.max(axis=0)[columns])
    return rows, columns[rows]
