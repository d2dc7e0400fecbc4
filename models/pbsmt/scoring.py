"""A phrase table from real pairs, kept as features so that their weights can be tuned."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from leyden.models.pbsmt import tables
from leyden.models.pbsmt.alignment import Aligned
from leyden.models.pbsmt.decoder import Table
from leyden.models.pbsmt.phrases import gather
from leyden.models.pbsmt.sentences import FIRST_WORD, UNKNOWN, ranks, unpack

_OPTIONS, _INSERTIONS = 12, 6
# About what the language model charges for a word. Paying it back keeps the output's length
# steady while that model's weight is tuned.
_WORD_COST = 3.0
_LEAST_DROPPED, _LEAST_DROP_RATE = 10, 0.05


class Weights(NamedTuple):
    """Those of Koehn, Och and Marcu 2003's log-linear model, and a few for small corpora."""

    forward: float = 0.6
    backward: float = 0.4
    words_forward: float = 0.3
    words_backward: float = 0.2
    word: float = 0.0
    phrase: float = 1.0
    copied_word: float = 0.5
    seen_once: float = -1.0
    foreign_word: float = 0.0  # copying a word that the target language's text never has
    deletion: float = -2.0
    insertion: float = -1.0
    swap: float = -2.0
    language_model: float = 0.6


_OF_PHRASES = Weights._fields.index("deletion")


class Features:
    """Everything that aligned pairs say of each way to translate a phrase.

    Args:
        twins: For each source word, the target word that is spelt the same, or -1.
        fixed: A source word that is always copied, or -1.
    """

    def __init__(
        self, parts: Sequence[Aligned], twins: np.ndarray, targets: int, fixed: int
    ) -> None:
        evidence = gather(parts, (len(twins), targets))
        same = np.flatnonzero(twins >= 0)
        # A word may be copied even if no pair shows it.
        guessed = sparse.csr_array(
            (np.full(len(same), 0.5), (same, twins[same])), evidence.links.shape
        )
        source, target, counts, forward, backward = tables.counted_pairs(evidence, guessed)
        words, others = unpack(source), unpack(target)
        of_words = tables.word_scores(evidence, guessed, words, others)
        copied = ((twins[words][:, :, None] == others[:, None, :]) & (words > 0)[..., None]).any(2)
        values = np.stack(
            [
                *(np.log(forward), np.log(backward), *of_words),
                *(np.count_nonzero(others, axis=1), np.ones(len(source))),
                *(copied.sum(axis=1), counts <= 1, np.zeros(len(source))),
            ],
            axis=1,
        )
        merit = np.log(counts) + 0.3 * values[:, :4] @ np.array(Weights()[:4])
        twin = twins[fixed] if fixed >= 0 else -1
        usable = np.flatnonzero((words == fixed).sum(axis=1) == (others == twin).sum(axis=1))
        order = usable[np.lexsort((-merit[usable], source[usable]))]
        order = order[ranks(source[order]) < _OPTIONS]
        # A rare word's one translation is often a misalignment, and may lose to a plain copy.
        seen = evidence.occurrences[0]
        foreign = np.flatnonzero((twins < 0) & (seen > 0))
        foreign = foreign[foreign >= FIRST_WORD]
        chance, ones = np.log(0.5 / (seen[foreign] + 0.5)), np.ones(len(foreign))
        of_foreign = np.stack([chance, 0 * ones, chance, 0 * ones, *[ones] * 5], axis=1)
        self._source = np.append(source[order], foreign)
        self._target = np.append(target[order], np.full(len(foreign), UNKNOWN))
        self._values = np.concatenate([values[order], of_foreign]).astype(np.float32)

        dropped, added = evidence.unlinked
        self._drop, self._add = (
            np.log((side + 1e-3) / (seen + 1))
            for side, seen in zip(evidence.unlinked, evidence.occurrences, strict=True)
        )
        often = (dropped >= _LEAST_DROPPED) & (self._drop > np.log(_LEAST_DROP_RATE))
        self._deleted = np.setdiff1d(np.intersect1d(np.flatnonzero(often), self._source), [fixed])
        commonest = np.argsort(-added, kind="stable")
        commonest = commonest[(commonest >= FIRST_WORD) & (commonest != twin)][:_INSERTIONS]
        self._inserted = commonest[added[commonest] >= _LEAST_DROPPED]
        self._swaps = np.mean([tables.swap_scores(x, len(twins)) for x in parts], axis=0)
        self._swaps[:, UNKNOWN] = self._swaps.mean(axis=1)

    def table(self, weights: Weights) -> Table:
        """Return the scores in the decoder's units, which are the language model's."""
        scale = 1 / max(weights.language_model, 0.05)
        scores = scale * (self._values @ np.array(weights[:_OF_PHRASES], dtype=np.float32))
        scores += _WORD_COST * self._values[:, Weights._fields.index("word")]
        scores = np.append(scores, scale * (self._drop[self._deleted] + weights.deletion))
        source = np.append(self._source, self._deleted)
        order = np.argsort(source, kind="stable")
        return Table(
            source[order],
            np.append(self._target, 0 * self._deleted)[order],
            scores[order].astype(np.float32),
            self._inserted,
            scale * (self._add[self._inserted] + weights.word + weights.insertion) + _WORD_COST,
            scale * (self._swaps[0] + weights.swap),
            scale * self._swaps[1],
        )
