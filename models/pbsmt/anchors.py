"""A first one-to-one lexicon, grown from the strings that two corpora share and any dictionary."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from leyden.models.pbsmt.contexts import (
    centred,
    count_contexts,
    mutual_best,
    similarity,
    window,
)
from leyden.models.pbsmt.language import Language, listed_ranks
from leyden.models.pbsmt.sentences import FIRST_WORD

_STAGES = range(500, 2700, 200)  # how many of the commonest words take part
_MAX_FREQUENCY_GAP = 1.5  # in nats; a shared string beyond it is probably a false friend
_MIN_ANCHORS = 10
_LISTED = 0.5  # a dictionary's pair counts for a little more than an equal spelling


def grow_anchors(
    languages: Sequence[Language], alike: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs of words, as ranks. Each stage's mutual best matches describe the next's."""
    roots, words, frequencies = [], [], []
    for language in languages:
        vocabulary, end = language.vocabulary, min(language.common, FIRST_WORD + _STAGES[-1])
        counts = count_contexts(language.sentences, window(5), (end, end))
        roots.append(counts[:, FIRST_WORD:].sqrt().toarray())
        words.append(language.spellings[FIRST_WORD:end])
        shares = vocabulary.counts[FIRST_WORD:end] / vocabulary.counts.sum()
        frequencies.append(np.log(shares, dtype=np.float32))
    gaps = np.abs(frequencies[0][:, None] - frequencies[1])
    spelling = alike[: len(words[0]), : len(words[1])].toarray()
    prior = 0.6 * (spelling - 0.45).clip(min=0) - 0.02 * gaps

    rank = {word: at for at, word in reversed(list(enumerate(words[1])))}
    pairs = [
        (at, rank[word])
        for at, word in enumerate(words[0])
        if word in rank
        and (len(word) > 3 or not word.isalpha())
        and gaps[at, rank[word]] < _MAX_FREQUENCY_GAP
    ]
    for row, column in zip(*listed_ranks(*languages), strict=True):
        if row < len(words[0]) and column < len(words[1]):
            pairs.append((row, column))
            prior[row, column] += _LISTED
    if len(pairs) < _MIN_ANCHORS:  # frequency is then the only clue
        pairs += [(at, at) for at in range(min(_MIN_ANCHORS, *gaps.shape))]
    rows, columns = np.array(pairs).T
    for size in _STAGES:
        scores = similarity(centred(roots[0][:size, rows]), centred(roots[1][:size, columns]))
        rows, columns = mutual_best(scores + prior[:size, :size])
    return rows, columns
