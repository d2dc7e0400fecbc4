"""Word alignment of sentence pairs by two hidden Markov models that learn to agree."""

import numpy as np

from leyden.datamodules.nmt.rough.sentences import WORD_BITS, Sentences, spread

NULL, DIAGONAL = 0.08, 6.0
LINK = 0.4


def align(
    first: Sentences, second: Sentences, iterations: int = 4
) -> tuple[np.ndarray, np.ndarray]:
    i, j = spread(second.starts[first.owners], second.lengths[first.owners])
    sides = (first, second)
    rel = [((s.places + 0.5) / s.lengths[s.owners]).astype("f4") for s in sides]
    near = np.exp(-DIAGONAL * np.abs(rel[0][i] - rel[1][j]))
    keep = np.flatnonzero(near > np.exp(-DIAGONAL * 0.4))
    i, j, near = i[keep], j[keep], near[keep]
    pairs, cell = np.unique(first.words[i] << WORD_BITS | second.words[j], return_inverse=True)
    words = (pairs >> WORD_BITS, pairs & (2**WORD_BITS - 1))
    at = (i, j)
    priors = [near / np.bincount(a, near)[a] * (1 - NULL) for a in at]
    counts = np.bincount(cell, near)
    nulls = [np.bincount(s.words).astype(float) for s in sides]
    for _ in range(iterations):
        post = []
        for k in (0, 1):
            t = counts / (np.bincount(words[1 - k], counts) + 0.5)[words[1 - k]]
            p = t[cell] * priors[k]
            null = NULL * (nulls[k] / nulls[k].sum())[sides[k].words]
            p /= (np.bincount(at[k], p, len(null)) + null + 1e-12)[at[k]]
            post.append(p)
        both = post[0] * post[1]
        counts = np.bincount(cell, both)
    mean = (post[0] + post[1]) / 2
    ok = both > LINK**2
    return i[ok], j[ok]
