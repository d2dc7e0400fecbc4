"""How alike words of two languages look."""

import unicodedata
from collections.abc import Sequence

import numpy as np
from scipy import sparse

MIN_LETTERS = 4


def bare(word: str) -> str:
    """Return a word without its accents."""
    return "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))


def letter_grams(*lists: Sequence[str]) -> list[sparse.csr_array]:
    """Return unit-length counts of character pairs and triples, in columns that lists share."""
    columns: dict[str, int] = {}
    entries = []
    for words in lists:
        cells = []
        for row, word in enumerate(words):
            if len(word) >= MIN_LETTERS:  # short words look alike by chance
                text = f"<{bare(word)}>"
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
