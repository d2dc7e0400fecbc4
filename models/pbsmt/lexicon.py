"""A soft, many-to-many lexicon that improves by describing contexts through itself."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from leyden.models.pbsmt.alignment import Aligned
from leyden.models.pbsmt.anchors import grow_anchors
from leyden.models.pbsmt.contexts import (
    count_contexts,
    count_residuals,
    similarity,
    whitened,
    window,
)
from leyden.models.pbsmt.language import Language, listed_pairs, listed_ranks
from leyden.models.pbsmt.sentences import FIRST_WORD
from leyden.models.pbsmt.spelling import relatives, spelling_similarity

_OFFSETS = window(3) + window(12)  # near words count twice
_CONTEXT_WORDS, _ADJACENT_WORDS = 800, 300
_ADJACENT_WEIGHT = 0.2
_RELATIVES_WEIGHT = 0.3
_SPELLING_WEIGHT, _CHANCE_LIKENESS = 1.0, 0.45
_LISTED_WEIGHT, _LISTED_SHARE = 0.6, 0.5
_TEMPERATURE = 0.06
_SINKHORN_STEPS = 15
_PASSES = 4
_CANDIDATES, _SHARPNESS = 6, 1.5
_MEMORY = 0.5


class Lexicon:
    """Matches the common words of two languages. Its own arrays start at FIRST_WORD."""

    def __init__(self, languages: Sequence[Language]) -> None:
        self._languages = languages
        words = [side.vocabulary.words[FIRST_WORD : side.common] for side in languages]
        self._counts = [
            side.vocabulary.counts[FIRST_WORD : side.common].astype(np.float32)
            for side in languages
        ]
        self._relatives = [relatives(side) for side in words]
        self._contexts = [
            count_contexts(side.sentences, _OFFSETS, (side.common, side.common))[:, FIRST_WORD:]
            for side in languages
        ]
        alike = spelling_similarity(*(x.spellings[FIRST_WORD : x.common] for x in languages))
        self._spelling, self._listed = alike.tocoo(), listed_ranks(*languages)

        rows, columns = grow_anchors(languages, alike)
        pairs = sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), alike.shape)
        self._translations = [pairs, pairs.T.tocsr()]
        for _ in range(_PASSES):
            self._scores = similarity(*self.descriptions())
            self._match()

    def descriptions(self) -> list[np.ndarray]:
        """Describe each language's words by their contexts, as written and as translated."""
        sides = []
        for source, (contexts, table) in enumerate(
            zip(self._contexts, self._translations, strict=True)
        ):
            blocks = [contexts[:, :_CONTEXT_WORDS], contexts @ table[:, :_CONTEXT_WORDS]]
            sides.append(blocks[::-1] if source else blocks)
        return self._described(sides)

    def revise(self, translated: Sequence[Aligned]) -> None:
        """Match again, given both corpora's translations, whose word order is comparable."""
        # The earlier scores stay, as they owe nothing to the decoder's habits.
        self._scores *= _MEMORY
        for weight, groups, width in (
            (1 - _ADJACENT_WEIGHT, [_OFFSETS], _CONTEXT_WORDS),
            (_ADJACENT_WEIGHT, [[-1], [1]], _ADJACENT_WORDS),
        ):
            self._scores += (1 - _MEMORY) * weight * self._compared(translated, groups, width)
        self._match()

    def _compared(
        self, translated: Sequence[Aligned], groups: Sequence[Sequence[int]], width: int
    ) -> np.ndarray:
        sides: list[list[sparse.csr_array]] = [[], []]
        for source, aligned in enumerate(translated):
            target = 1 - source
            first, last = aligned.reach()
            linked = last >= 0
            spans = aligned.source.words[linked], first[linked], last[linked]
            contexts = min(width, len(self._languages[target].vocabulary))
            shapes = [(side.common, contexts) for side in self._languages]
            for offsets in groups:
                sides[source].append(count_contexts(aligned.target, offsets, shapes[source], spans))
                real = translated[target].source
                sides[target].append(count_contexts(real, offsets, shapes[target]))
        return similarity(*self._described(sides))

    def _described(self, sides: Sequence[Sequence[sparse.csr_array]]) -> list[np.ndarray]:
        described = []
        for blocks, related in zip(sides, self._relatives, strict=True):
            counts = sparse.hstack(blocks, format="csr").toarray()
            # A rare form borrows the contexts of its stem's other forms.
            described.append(count_residuals(counts + _RELATIVES_WEIGHT * (related @ counts)))
        return whitened(described)

    def _match(self) -> None:
        """Transport one corpus's occurrences onto the other's, by Sinkhorn's algorithm.

        Conserving frequency tells apart words with like contexts, such as colours, and lets one
        word have several inflected translations.
        """
        plan, alike = self._scores.copy(), self._spelling
        plan[alike.row, alike.col] += _SPELLING_WEIGHT * (alike.data - _CHANCE_LIKENESS).clip(min=0)
        plan[self._listed] += _LISTED_WEIGHT
        plan -= plan.max(axis=1, keepdims=True)
        plan /= _TEMPERATURE
        np.exp(plan.clip(min=-30, out=plan), out=plan)  # smaller numbers would turn denormal
        supply, demand = (counts / counts.sum() for counts in self._counts)
        columns = np.ones_like(demand)
        for _ in range(_SINKHORN_STEPS):
            rows = supply / (plan @ columns)
            columns = demand / (rows @ plan)
        plan *= rows[:, None]
        plan *= columns
        self._translations = [_likeliest(plan), _likeliest(plan.T)]

    def guesses(self, source: int) -> sparse.csr_array:
        """Return the probability of each word's likeliest translations, by id."""
        table = self._translations[source].tocoo()
        shape = [len(self._languages[side].vocabulary) for side in (source, 1 - source)]
        cells = (table.row + FIRST_WORD, table.col + FIRST_WORD)
        induced = sparse.csr_array((table.data.astype(np.float64), cells), shape=tuple(shape))
        rows, columns = listed_pairs(self._languages[source], self._languages[1 - source])
        if not len(rows):
            return induced
        # A dictionary seldom lists every form of a translation, so the guesses keep a share.
        options = np.bincount(rows, minlength=shape[0])
        listed = sparse.csr_array((_LISTED_SHARE / options[rows], (rows, columns)), tuple(shape))
        return sparse.csr_array(induced * (1 - _LISTED_SHARE * (options > 0))[:, None]) + listed


def _likeliest(plan: np.ndarray) -> sparse.csr_array:
    """Keep each row's largest entries, sharpened into probabilities."""
    kept = min(_CANDIDATES, plan.shape[1])
    blocks = (plan[at : at + 256].copy() for at in range(0, len(plan), 256))
    best = np.vstack([np.argpartition(block, -kept)[:, -kept:].copy() for block in blocks])
    weights = np.take_along_axis(plan, best, axis=1)
    weights = (weights / weights.max(axis=1, keepdims=True)) ** _SHARPNESS
    weights /= weights.sum(axis=1, keepdims=True)
    rows, places = np.nonzero(weights > 0.003)
    return sparse.csr_array((weights[rows, places], (rows, best[rows, places])), plan.shape)
