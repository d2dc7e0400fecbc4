"""Finding the same sentence twice: in a file, on both sides of a pair, or in two splits."""

import re
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import numpy as np

from leyden.datamodules.cache import cached
from leyden.datamodules.holding_out import groups_of
from leyden.datamodules.nmt.corpus import TextFile, cache_name
from leyden.tasks.nmt.subwords import normalise

BLANK = 0
_PUNCTUATION = re.compile(
    r"[ !-/:-@\[-`{-~\xa1\xab\xbb\xbf\u2010-\u2027\u3001\u3002\uff01\uff0c\uff1f]+"
)


class Hashes(NamedTuple):
    """Two numbers for each line, both `BLANK` for a blank one."""

    exact: np.ndarray
    loose: np.ndarray  # the same for lines that differ only in case, spacing or punctuation


def hashes_of_lines(lines: Iterable[str]) -> Hashes:
    digests = bytearray()
    for text in map(normalise, lines):
        for form in (text, _PUNCTUATION.sub("", text.casefold()) or text):
            digests += blake2b(form.encode(), digest_size=8).digest() if form else bytes(8)
    return Hashes(*np.frombuffer(digests, "<i8").reshape(-1, 2).T)


def hashes(file: TextFile) -> Hashes:
    def compute(folder: Path) -> None:
        np.save(folder / "hashes.npy", np.stack(hashes_of_lines(file.lines())))

    path = cached(cache_name("hashes", file.identity), compute) / "hashes.npy"
    return Hashes(*np.asarray(np.load(path, mmap_mode="r")))


def groups(sides: Sequence[np.ndarray]) -> np.ndarray:
    """Number the groups of examples that repeat a sentence on any side. Blanks join nothing."""
    repeated = []
    for side in sides:
        _, inverse, counts = np.unique(side, return_inverse=True, return_counts=True)
        repeated.append((counts[inverse] > 1) & (side != BLANK))
    found = np.arange(len(sides[0]))
    # Most lines of a large corpus occur once, and need no Python object.
    if len(lines := np.flatnonzero(np.any(repeated, axis=0))):
        keys = (np.where(side[lines] == BLANK, lines, side[lines]).tolist() for side in sides)
        found[lines] = len(found) + groups_of(*keys)
    return found


def among(lines: np.ndarray, others: Iterable[np.ndarray]) -> np.ndarray:
    """Say of each hash whether it is that of a sentence in any of the others."""
    found = np.zeros(len(lines), dtype=bool)
    for each in others:
        found |= np.isin(lines, each)
    return found & (lines != BLANK)


def copies(source: Hashes, target: Hashes) -> tuple[int, int]:
    """Count the pairs whose two sides are the same text, and those that have two sides."""
    whole = (source.exact != BLANK) & (target.exact != BLANK)
    return int((whole & (source.exact == target.exact)).sum()), int(whole.sum())
