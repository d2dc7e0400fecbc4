"""Word alignment by two models, one for each direction, that learn only what they agree on."""

from typing import NamedTuple

import numpy as np

from leyden.models.pbsmt.sentences import WORD_BITS, Sentences, spread

_UNALIGNED = 0.08
_DIAGONAL, _MAX_DRIFT = 6.0, 0.4  # the pull towards, and greatest gap between, relative places
_TWIN_LINKS = 2.0  # that twins are taken to have had already
_MIN_AGREEMENT = 0.16


class Aligned(NamedTuple):
    """Sentence pairs, and links between places in their `words`."""

    source: Sentences
    target: Sentences
    source_places: np.ndarray
    target_places: np.ndarray

    def flipped(self) -> "Aligned":
        """Return the same pairs the other way round."""
        return Aligned(self.target, self.source, self.target_places, self.source_places)

    def reach(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each source word's first and last linked place; the last is -1 without any."""
        size = len(self.source.words)
        first, last = np.full(size, len(self.target.words)), np.full(size, -1)
        np.minimum.at(first, self.source_places, self.target_places)
        np.maximum.at(last, self.source_places, self.target_places)
        return first, last


def align(
    source: Sentences, target: Sentences, twins: np.ndarray | None = None, iterations: int = 4
) -> Aligned:
    """Link words by IBM model 2 with a prior for the diagonal.

    Args:
        twins: For each source word, a target word that it likely translates as, or -1.
    """
    sides = (source, target)
    here, there = spread(target.starts[source.owners], target.lengths[source.owners])
    along = [((side.places + 0.5) / side.lengths[side.owners]).astype("f4") for side in sides]
    drift = np.abs(along[0][here] - along[1][there])
    near = np.flatnonzero(drift < _MAX_DRIFT)
    places, closeness = (here[near], there[near]), np.exp(-_DIAGONAL * drift[near])
    pairs, cell = np.unique(
        source.words[places[0]] << WORD_BITS | target.words[places[1]], return_inverse=True
    )
    givens = (pairs & (2**WORD_BITS - 1), pairs >> WORD_BITS)
    priors = [(1 - _UNALIGNED) * closeness / np.bincount(at, closeness)[at] for at in places]
    alone = [_UNALIGNED * np.bincount(side.words)[side.words] / len(side.words) for side in sides]

    agreement = closeness
    known = 0 if twins is None else _TWIN_LINKS * (twins[givens[1]] == givens[0])
    for _ in range(iterations):
        counts = np.bincount(cell, agreement) + known
        agreement = np.ones(len(cell))
        for at, given, prior, unaligned in zip(places, givens, priors, alone, strict=True):
            joint = (counts / (np.bincount(given, counts) + 0.5)[given])[cell] * prior
            agreement *= joint / (np.bincount(at, joint, len(unaligned)) + unaligned)[at]
    linked = agreement > _MIN_AGREEMENT
    return Aligned(source, target, places[0][linked], places[1][linked])
