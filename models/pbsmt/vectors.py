"""Word vectors in one space for both languages, to start a neural model's embeddings."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from leyden.models.pbsmt.contexts import unit

_NOISE = 0.5  # keeps words with like contexts, such as colours, apart
_OWN_SHARE = 0.3


def word_vectors(
    descriptions: Sequence[np.ndarray], word_pairs: Sequence[sparse.csr_array], dim: int
) -> list[np.ndarray]:
    """Reduce comparable descriptions to unit vectors, and draw translations together.

    Args:
        descriptions: Each language's words, in columns that both share.
        word_pairs: For each source language, how often each word has each translation.
        dim: The vectors' size.
    """
    random = np.random.default_rng(0)
    values, axes = np.linalg.eigh(sum(rows.T @ rows for rows in descriptions))
    kept = min(dim, len(values))
    basis = axes[:, -kept:] / values[-kept:].clip(min=1e-6) ** 0.25
    own = []
    for rows in descriptions:
        vectors = _NOISE * unit(random.standard_normal((len(rows), dim)))
        vectors[:, :kept] += unit(rows @ basis)
        own.append(unit(vectors))

    best = [pairs.argmax(axis=1) for pairs in word_pairs]
    # Otherwise the first coordinates would be the weakest, and any beyond `kept` only noise.
    rotation = np.linalg.qr(random.standard_normal((dim, dim)))[0]
    moved = []
    for source, vectors in enumerate(own):
        partners = best[source]
        mutual = best[1 - source][partners] == np.arange(len(partners))
        # A word that is not its translation's first choice moves only half as far.
        shared = unit(vectors + own[1 - source][partners] * np.where(mutual, 1, 0.5)[:, None])
        moved.append(unit((shared + _OWN_SHARE * vectors) @ rotation).astype(np.float32))
    return moved
