"""How alike words look: cognates across languages, and inflected forms within one."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, permutations

import numpy as np
from scipy import sparse

_MIN_LETTERS, _MAX_LETTERS = 4, 16  # short words look alike by chance
_MIN_SHARED_GRAMS = 0.2
_MAX_ENDING = 4
_MIN_STEMS = 8  # that take both of two endings, before those count as inflections
_CHUNK = 1000


def _bare(word: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))


def _letter_grams(*lists: Sequence[str]) -> list[sparse.csr_array]:
    """Return unit-length counts of character pairs and triples, in columns that lists share."""
    columns: dict[str, int] = {}
    entries = []
    for words in lists:
        cells = []
        for row, word in enumerate(words):
            if len(word) >= _MIN_LETTERS:
                text = f"<{word}>"
                grams = (text[at : at + n] for n in (2, 3) for at in range(len(text) - n + 1))
                cells += [(row, columns.setdefault(gram, len(columns))) for gram in grams]
        entries.append(np.array(cells, dtype=np.int64).reshape(-1, 2).T)
    matrices = []
    for words, (rows, grams_at) in zip(lists, entries, strict=True):
        ones = np.ones(len(rows), dtype=np.float32)
        counts = sparse.csr_array((ones, (rows, grams_at)), shape=(len(words), len(columns) + 1))
        lengths = np.sqrt((counts * counts).sum(axis=1)).clip(min=1)
        matrices.append(sparse.csr_array(counts / lengths[:, None], dtype=np.float32))
    return matrices


def _common_subsequence(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the share of the longer word that each pair has in common, in order."""
    letters, others = (
        words.view(np.int32).reshape(-1, _MAX_LETTERS).T.copy() for words in (first, second)
    )
    row = np.zeros((_MAX_LETTERS + 1, len(first)), dtype=np.int8)
    for letter in letters:
        matched = row[:-1] + ((letter == others) & (letter > 0))
        np.maximum(row[1:], matched, out=row[1:])
        for at in range(_MAX_LETTERS):  # far faster than `accumulate` along this axis
            np.maximum(row[at + 1], row[at], out=row[at + 1])
    return row[-1] / np.maximum(np.char.str_len(first), np.char.str_len(second))


def spelling_similarity(first: Sequence[str], second: Sequence[str]) -> sparse.csr_array:
    """Return how alike words are spelt, accents aside: 1 if the same, 0 if hardly at all."""
    bare = [[_bare(word)[:_MAX_LETTERS] for word in words] for words in (first, second)]
    grams, other_grams = _letter_grams(*bare)
    other_grams = other_grams.T.tocsr()
    words, others = (np.array(words, dtype=f"U{_MAX_LETTERS}") for words in bare)
    blocks = []
    for start in range(0, max(len(first), 1), _CHUNK):
        block = (grams[start : start + _CHUNK] @ other_grams).tocoo()
        near = block.data > _MIN_SHARED_GRAMS
        rows, columns = block.row[near], block.col[near]
        alike = (block.data[near] + _common_subsequence(words[start + rows], others[columns])) / 2
        blocks.append(sparse.csr_array((alike.astype(np.float32), (rows, columns)), block.shape))
    return sparse.vstack(blocks, format="csr")


def _endings(word: str, other: str) -> tuple[str, str]:
    """Return what is left of two words after the start that they share."""
    differs = (at for at, (a, b) in enumerate(zip(word, other, strict=False)) if a != b)
    shared = next(differs, min(len(word), len(other)))
    return word[shared:], other[shared:]


def relatives(words: Sequence[str]) -> sparse.csr_array:
    """Mark the pairs of words that differ by endings which many other stems alternate too."""
    bare = [_bare(word) for word in words]
    long = [at for at, word in enumerate(bare) if len(word) >= _MIN_LETTERS and word[0].isalpha()]

    def stem(at: int) -> str:
        return bare[at][:_MIN_LETTERS]

    found = []
    for _, family in groupby(sorted(long, key=stem), key=stem):
        for word, other in permutations(family, 2):
            endings = _endings(bare[word], bare[other])
            if max(map(len, endings)) <= _MAX_ENDING:
                found.append((word, other, endings))
    stems = Counter(endings for _, _, endings in found)
    pairs = [(word, other) for word, other, endings in found if stems[endings] >= _MIN_STEMS]
    rows, columns = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    ones = np.ones(len(rows), dtype=np.float32)
    return sparse.csr_array((ones, (rows, columns)), shape=(len(words), len(words)))
