"""Finding the pairs that are no translations: copies, and lines that have slipped out of step."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from leyden.datamodules.nmt.corpus import Corpus

# A shorter line that is the same on both sides is most likely a name or a title.
_FEWEST_WORDS_COPIED = 4
_FEWEST_PAIRS = 500  # fewer show too few words that go together
_MOST_CELLS = 15_000_000  # products of two sides' lengths, in the sample that is counted
_LEAST_TOGETHER, _LEAST_LIFT, _LEAST_DICE = 3, 3, 0.05
_PAIRS_AT_ONCE = 5000


def copies(corpora: Sequence[Corpus], lines: np.ndarray, opens_word: np.ndarray) -> np.ndarray:
    """Return those of some lines whose target is their source, short ones aside."""
    source, target = corpora
    alike = lines[source.lengths[lines] == target.lengths[lines]]
    same = (x for x in alike.tolist() if np.array_equal(source[x], target[x]))
    found = [x for x in same if opens_word[source[x]].sum() >= _FEWEST_WORDS_COPIED]
    return np.array(found, dtype=np.int64)


def misaligned(corpora: Sequence[Corpus], lines: np.ndarray, vocab_size: int) -> np.ndarray:
    """Return those of some lines whose sides are likelier to have met by chance than not.

    A pair's score is the share of its subwords' usual partners that it holds. The scores of
    shuffled pairs show both how many real ones are misaligned, and up to which score most are.
    """
    if len(lines) < _FEWEST_PAIRS:
        return lines[:0]
    lines = np.random.default_rng(0).permutation(lines)
    halves = np.array_split(lines, 2)
    # Each half is judged by the other, or a misaligned pair would vouch for itself.
    judged = [_judged(corpora, x, y, vocab_size) for x, y in (halves, halves[::-1])]
    scores, chance = map(np.concatenate, zip(*judged, strict=True))
    chance.sort()
    # Half of the misaligned pairs score below chance's median, and hardly any others.
    ordered, middle = np.sort(scores), np.median(chance)
    share = np.mean(scores <= middle) / np.mean(chance <= middle)
    if share > 0.5:  # there is no telling good pairs from bad
        return lines[:0]
    expected = share * len(scores) * np.searchsorted(chance, ordered, "right") / len(chance)
    gain = 2 * expected - np.searchsorted(ordered, ordered, "right")
    return lines[scores <= ordered[gain.argmax()]] if gain.max() > 0 else lines[:0]


def _judged(
    corpora: Sequence[Corpus], lines: np.ndarray, others: np.ndarray, vocab_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores of some pairs, and of shuffled ones, by what other pairs show."""
    cells = np.prod([x.lengths[others].astype(np.int64) for x in corpora], axis=0).cumsum()
    partners = _partners(*(_holding(x, others[cells <= _MOST_CELLS], vocab_size) for x in corpora))
    scores, chance = [], []
    for part in np.array_split(lines, len(lines) // _PAIRS_AT_ONCE + 1):
        sources, targets = (_holding(x, part, vocab_size) for x in corpora)
        scores.append(_scores(sources, targets, partners))
        chance.append(_scores(sources, targets[np.roll(np.arange(len(part)), 1)], partners))
    return np.concatenate(scores), np.concatenate(chance)


def _holding(corpus: Corpus, lines: np.ndarray, vocab_size: int) -> sparse.csr_array:
    """Return `[lines, vocabulary]`: whether a line holds a subword."""
    rows = [corpus[line] for line in lines.tolist()]
    starts, ids = np.cumsum([0, *map(len, rows)]), np.concatenate(rows).astype(np.int32)
    found = sparse.csr_array((np.ones(len(ids), "f4"), ids, starts), (len(rows), vocab_size))
    found.sum_duplicates()
    return found.sign()


def _partners(sources: sparse.csr_array, targets: sparse.csr_array) -> sparse.csr_array:
    """Return the squared Dice coefficients of the subwords that clearly go together."""
    together = (sources.T @ targets).tocoo()
    ours, theirs = sources.sum(axis=0)[together.row], targets.sum(axis=0)[together.col]
    dice, lift = 2 * together.data / (ours + theirs), together.data / ours / theirs
    kept = (together.data >= _LEAST_TOGETHER) & (dice >= _LEAST_DICE)
    kept &= lift * sources.shape[0] >= _LEAST_LIFT
    cells = together.row[kept], together.col[kept]
    return sparse.csr_array((dice[kept] ** 2, cells), together.shape)


def _scores(
    sources: sparse.csr_array, targets: sparse.csr_array, partners: sparse.csr_array
) -> np.ndarray:
    """A pair with few partners to hope for, which cannot be judged, scores well."""
    found = ((sources @ partners) * targets).sum(axis=1)
    best = (partners.max(axis=axis).toarray().ravel() for axis in (1, 0))
    hoped = sum(side @ each for side, each in zip((sources, targets), best, strict=True)) / 2
    return np.asarray((found + 0.1) / (hoped + 0.1))
