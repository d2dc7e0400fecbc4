"""The decoder's scores: from a lexicon alone at first, then from back-translated text too."""

import numpy as np
from scipy import sparse

from leyden.models.pbsmt.alignment import Aligned
from leyden.models.pbsmt.decoder import Table
from leyden.models.pbsmt.phrases import PhraseCounts
from leyden.models.pbsmt.sentences import (
    FIRST_WORD,
    MAX_PHRASE,
    UNKNOWN,
    WORD_BITS,
    ranks,
    unpack,
)

# Weights of log probabilities, beside the language model's 1.
_FORWARD, _BACKWARD = 0.6, 0.6
_WORDS_FORWARD, _WORDS_BACKWARD = 0.3, 0.6
_WORD_BONUS, _PHRASE_BONUS, _DELETION_BONUS, _SWAP_BONUS = 1.0, 0.5, 1.0, -1.0
_DISCOUNT = 0.7  # off the count of a pair with several words
_OPTIONS, _INSERTIONS = 8, 8

# Until there are alignments, any of the commonest words may come or go, and any two may swap.
_FUNCTION_WORDS = 15
_FIRST_FORWARD, _FIRST_BACKWARD = 0.7, 0.3
_FIRST_INSERTION, _FIRST_DELETION, _FIRST_SWAP = -1.5, -4.0, -2.0


def word_table(guessed: sparse.csr_array, lengthen: float) -> Table:
    """Score single words, given guessed counts of word pairs and an extra bonus per word."""
    pairs, (sources, targets) = guessed.tocoo(), guessed.shape
    bonus = _WORD_BONUS + lengthen
    scores = (
        _FIRST_FORWARD * np.log(pairs.data / guessed.sum(axis=1)[pairs.row])
        + _FIRST_BACKWARD * np.log(pairs.data / guessed.sum(axis=0)[pairs.col])
        + bonus
    )
    deleted = np.unique(pairs.row[pairs.row < FIRST_WORD + _FUNCTION_WORDS])
    inserted = np.arange(FIRST_WORD, min(FIRST_WORD + _FUNCTION_WORDS, targets))
    source = np.append(pairs.row, deleted).astype(np.int64)
    order = np.argsort(source, kind="stable")
    return Table(
        source[order],
        np.append(pairs.col, 0 * deleted).astype(np.int64)[order],
        np.append(scores, np.full(len(deleted), _FIRST_DELETION)).astype(np.float32)[order],
        inserted,
        np.full(len(inserted), _FIRST_INSERTION + bonus),
        np.full(sources, _FIRST_SWAP),
        np.zeros(sources),
    )


def phrase_table(
    evidence: PhraseCounts, guessed: sparse.csr_array, genuine: Aligned, lengthen: float
) -> Table:
    """Score phrases, insertions, deletions and swaps.

    Args:
        evidence: Counts from translations in both directions.
        guessed: The lexicon's counts of word pairs, which keep its other candidates in play.
        genuine: Pairs whose target side is real text, and so has the right word order.
        lengthen: An extra bonus per word written.
    """
    source, target, counts, forward, backward = counted_pairs(evidence, guessed)
    scores = _FORWARD * np.log(forward) + _BACKWARD * np.log(backward)
    others = unpack(target)
    forward, backward = word_scores(evidence, guessed, unpack(source), others)
    unlinked, strays = _unlinked(evidence)
    scores += (
        _WORDS_FORWARD * forward
        + _WORDS_BACKWARD * backward
        + (_WORD_BONUS + lengthen) * np.count_nonzero(others, axis=1)
        + _PHRASE_BONUS
    )

    rates = [side / (seen + 1) for side, seen in zip(unlinked, evidence.occurrences, strict=True)]
    deleted = np.intersect1d(np.flatnonzero((rates[0] > 0.03) & (unlinked[0] > 20)), source)
    inserted = FIRST_WORD + np.argsort(-unlinked[1][FIRST_WORD:], kind="stable")[:_INSERTIONS]
    merit = np.append(np.log(counts) + 0.3 * scores, np.full(len(deleted), np.inf))
    scores = np.append(scores, np.log(rates[0] * strays[0])[deleted] + _DELETION_BONUS)
    source, target = np.append(source, deleted), np.append(target, 0 * deleted)
    order = np.lexsort((-merit, source))
    order = order[ranks(source[order]) < _OPTIONS]
    overtaken, overtaking = swap_scores(genuine, guessed.shape[0])
    return Table(
        source[order],
        target[order],
        scores[order].astype(np.float32),
        inserted,
        np.log(rates[1][inserted]) + lengthen,
        overtaken + _SWAP_BONUS,
        overtaking,
    )


def counted_pairs(evidence: PhraseCounts, guessed: sparse.csr_array) -> tuple[np.ndarray, ...]:
    """Return the distinct phrase pairs, their counts, and their relative frequency each way."""
    guesses, seen = guessed.tocoo(), len(evidence.phrases[0])
    sources, rows = np.unique(np.append(evidence.phrases[0], guesses.row), return_inverse=True)
    targets, columns = np.unique(np.append(evidence.phrases[1], guesses.col), return_inverse=True)
    table = sparse.csr_array((np.append(np.ones(seen), guesses.data), (rows, columns)))
    pairs = table.tocoo()
    source, target = sources[pairs.row], targets[pairs.col]
    counts = pairs.data - _DISCOUNT * ((source | target) >> WORD_BITS > 0)
    forward = counts / table.sum(axis=1)[pairs.row]
    backward = counts / (table.sum(axis=0)[pairs.col] + 1)
    # Only the decoder's copying knows which word an UNKNOWN stands for.
    known = (unpack(source) != UNKNOWN).all(axis=1) & (unpack(target) != UNKNOWN).all(axis=1)
    kept = known & (forward > 0.003)
    return tuple(column[kept] for column in (source, target, counts, forward, backward))


def word_scores(
    evidence: PhraseCounts, guessed: sparse.csr_array, words: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return how well each pair's source words explain its target words, and the reverse."""
    (unlinked, strays), links = _unlinked(evidence), evidence.links + guessed
    cells = links[np.repeat(words, MAX_PHRASE, axis=1).ravel(), np.tile(others, MAX_PHRASE).ravel()]
    cells = cells.reshape(-1, MAX_PHRASE, MAX_PHRASE)
    forward = (cells / (links.sum(axis=1) + unlinked[0])[words][:, :, None]).max(axis=1)
    backward = (cells / (links.sum(axis=0) + unlinked[1])[others][:, None, :]).max(axis=2)
    return _explained(others, forward, strays[1]), _explained(words, backward, strays[0])


def _unlinked(evidence: PhraseCounts) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return how often each side's words had no link, and their shares of all such words."""
    counts = [side + 1e-3 for side in evidence.unlinked]
    return counts, [side / side.sum() for side in counts]


def _explained(words: np.ndarray, best: np.ndarray, stray: np.ndarray) -> np.ndarray:
    """Sum the log probability of each word, given its best partner in the pair or none."""
    return (np.log(np.maximum(best, 0.3 * stray[words])) * (words > 0)).sum(axis=1)


def swap_scores(aligned: Aligned, size: int) -> list[np.ndarray]:
    """Return each word's share of the log odds of a swap, as the left word and as the right."""
    source, (first, last) = aligned.source, aligned.reach()
    linked = np.flatnonzero(last >= 0)
    together = source.owners[linked[:-1]] == source.owners[linked[1:]]
    left, right = linked[:-1][together], linked[1:][together]
    swapped = last[right] < first[left]
    usual = (swapped.sum() + 1) / (len(swapped) + 2)
    scores = []
    for words in (source.words[left], source.words[right]):
        rate = (np.bincount(words, swapped, size) + 3 * usual) / (
            np.bincount(words, None, size) + 3
        )
        scores.append(np.log(rate / (1 - rate)) - np.log(usual / (1 - usual)) / 2)
    return scores
