"""Counts of the phrase pairs, word pairs and unlinked words in aligned sentences."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from leyden.models.pbsmt.alignment import Aligned
from leyden.models.pbsmt.sentences import MAX_PHRASE


class PhraseCounts(NamedTuple):
    """What aligned sentences show. Tuples hold the source side and then the target side."""

    phrases: tuple[np.ndarray, ...]  # packed, one entry for each occurrence of a pair
    links: sparse.csr_array
    occurrences: tuple[np.ndarray, ...]  # of each word
    unlinked: tuple[np.ndarray, ...]

    def flipped(self) -> "PhraseCounts":
        """Return the same evidence for the other direction."""
        return PhraseCounts(
            self.phrases[::-1], self.links.T.tocsr(), self.occurrences[::-1], self.unlinked[::-1]
        )


def gather(corpora: Sequence[Aligned], shape: tuple[int, int]) -> PhraseCounts:
    """Count over corpora of one direction, given both vocabularies' sizes."""
    phrases = tuple(map(np.concatenate, zip(*map(phrase_pairs, corpora), strict=True)))
    linked, occurrences, unlinked = [], [], []
    for size, side in zip(shape, (corpora, [part.flipped() for part in corpora]), strict=True):
        linked.append(np.concatenate([part.source.words[part.source_places] for part in side]))
        words = np.concatenate([part.source.words for part in side])
        alone = np.concatenate([part.reach()[1] < 0 for part in side])
        occurrences.append(np.bincount(words, None, size))
        unlinked.append(np.bincount(words[alone], None, size))
    links = sparse.csr_array((np.ones(len(linked[0])), tuple(linked)), shape=shape)
    return PhraseCounts(phrases, links, tuple(occurrences), tuple(unlinked))


def phrase_pairs(aligned: Aligned) -> tuple[np.ndarray, np.ndarray]:
    """Return the short spans that are linked to each other and to nothing else, packed.

    A target span may take in one unlinked word at either end.
    """
    source, target = aligned.source, aligned.target
    low, high = first, last = aligned.reach()
    back_low, back_high = aligned.flipped().reach()
    free = np.append(back_high < 0, False)
    sources, targets = [], []
    for size in range(1, MAX_PHRASE + 1):
        first = np.minimum(first, np.roll(low, 1 - size))
        last = np.maximum(last, np.roll(high, 1 - size))
        at = np.flatnonzero((source.remaining >= size) & (last >= 0) & (last - first < MAX_PHRASE))
        for step in range(MAX_PHRASE):
            inner = np.minimum(first[at] + step, last[at])
            at = at[(back_low[inner] >= at) & (back_high[inner] < at + size) | free[inner]]
        packed, start, end = source.phrases(at, size), first[at], last[at]
        may_start_early = free[start - 1] & (target.places[start] > 0)
        may_end_late = free[end + 1] & (target.remaining[end] > 1)
        for early, late in ((0, 0), (1, 0), (0, 1), (1, 1)):
            sizes = end - start + 1 + early + late
            kept = (may_start_early >= early) & (may_end_late >= late) & (sizes <= MAX_PHRASE)
            sources.append(packed[kept])
            targets.append(target.phrases(start[kept] - early, sizes[kept]))
    return np.concatenate(sources), np.concatenate(targets)
