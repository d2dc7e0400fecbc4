"""A perceptron that says what lies between two characters with no space between them.

Its sums are whole numbers, so every machine learns the same one.
"""

import unicodedata
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from leyden.tasks.parser.batches import spans, starts_of
from leyden.tasks.parser.transitions import Array

NOTHING, TOKEN_END, WORD_END = range(3)
# Text with no space in it, and whether it ends its line.
Chunk = tuple[str, bool]

_BITS = 20
_REACH = 5
# Characters to the left and to the right of a gap.
_LETTERS = (*((n, 0) for n in range(1, 6)), *((0, n) for n in range(1, 6)), (1, 1), (2, 1), (1, 2))
_LETTERS += ((2, 2), (3, 1), (1, 3), (4, 1), (5, 1), (3, 3))
_SHAPES = ((1, 1), (2, 1), (1, 2), (2, 2), (3, 3), (1, 4), (4, 1))
_KINDS = ((1, 1), (1, 2), (2, 1), (2, 2))
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_EPOCHS, _BATCH, _MARGIN, _PRECISION = 4, 128, 32, 64
_FEWEST_STEPS = 1000  # so that a small treebank is learnt too


class BoundaryClassifier:
    """Holds `[rows, 4]` weights: a feature's number, and its vote for each kind of gap."""

    def __init__(self, weights: Array) -> None:
        self.weights = weights
        self._votes = np.zeros((1 << _BITS, 3), dtype=np.int32)
        self._votes[weights[:, 0]] = weights[:, 1:]

    @classmethod
    def learn(cls, chunks: Sequence[Chunk], kinds: Array) -> "BoundaryClassifier":
        """Learn from the kind of each gap of each chunk."""
        features = _features(chunks)
        now = np.zeros((1 << _BITS, 3), dtype=np.int32)
        late, step = (
            np.zeros(now.shape, dtype=np.int64),
            1,
        )  # each change times its step, which gives the mean
        random = np.random.RandomState(0)
        for _ in range(max(_EPOCHS, _FEWEST_STEPS // (len(kinds) // _BATCH + 1))):
            order = random.permutation(len(kinds))
            for start in range(0, len(order), _BATCH):
                batch = order[start : start + _BATCH]
                rows, right = features[batch], kinds[batch]
                votes = now.take(rows.T, 0).sum(0)
                votes[np.arange(len(batch)), right] -= _MARGIN
                chosen, step = votes.argmax(1), step + 1
                if (wrong := chosen != right).any():
                    # A feature that several mistakes share moves once, or it would overshoot.
                    for kind, sign in ((right, 1), (chosen, -1)):
                        now[rows[wrong], kind[wrong, None]] += sign
                        late[rows[wrong], kind[wrong, None]] += sign * step
        used = np.flatnonzero(late[:, 0] | late[:, 1] | late[:, 2])
        mean = now[used] * _PRECISION - late[used] * _PRECISION // step
        return cls(np.column_stack([used, mean]).astype(np.int32))

    def kinds(self, chunks: Sequence[Chunk]) -> list[list[int]]:
        """Return the kind of each gap of each chunk."""
        found = self._votes.take(_features(chunks).T, 0).sum(0).argmax(1)
        every, ends = found.tolist(), accumulate(len(text) - 1 for text, _ in chunks)
        return [every[start:end] for start, end in pairwise([0, *ends])]


def _features(chunks: Sequence[Chunk]) -> Array:
    """Return `[gaps, features]` numbers."""
    padded = [" " * _REACH + text + ("\n" if last else " ") * _REACH for text, last in chunks]
    sizes = np.array([len(text) for text in padded], dtype=np.int64)
    counts = sizes - 2 * _REACH - 1
    after = spans(starts_of(sizes) + _REACH + 1, counts)  # the character that follows each gap
    codes = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), dtype=np.uint32)
    alphabet, places = np.unique(codes, return_inverse=True)

    def view(see: Callable[[str], str]) -> Array:
        return np.array([ord(see(chr(code))[0]) for code in alphabet], dtype=np.uint64)[places]

    letters, shapes, kinds = view(str.lower), view(_shape), view(_kind)
    columns = [
        [seen[after + offset] for offset in range(-left, right)]
        for seen, windows in ((letters, _LETTERS), (shapes, _SHAPES), (kinds, _KINDS))
        for left, right in windows
    ]
    # Marks far from a gap tell an address or a date from a run of words.
    for mark in (_number(texts) for texts in zip(*(_marks(x) for x, _ in chunks), strict=True)):
        mark = np.repeat(mark, counts)
        columns += [[mark, seen[after - 1], seen[after]] for seen in (shapes, kinds)]
    found = np.zeros((len(after), len(columns)), dtype=np.int32)
    for number, parts in enumerate(columns):
        found[:, number] = hashed(number, parts, len(after), _BITS)
    return found


def hashed(template: int, parts: Sequence[Array], size: int, bits: int) -> Array:
    """Return a feature's number for each of `size` examples, given the values that it joins."""
    key = np.full(size, template + 1, dtype=np.uint64)
    for part in parts:
        key = (key * _MULTIPLIER + part) * _MULTIPLIER
        key ^= key >> np.uint64(29)
    return key * _MULTIPLIER >> np.uint64(64 - bits)


def _marks(text: str) -> tuple[str, str]:
    inner = "" if text.isalnum() else "".join(sorted({x for x in text[1:-1] if not x.isalnum()}))
    return inner[:6], "@" * ("@" in inner) + "/" * ("://" in text) + "." * ("." in inner)


def _number(texts: Sequence[str]) -> Array:
    return np.array([int.from_bytes(x.encode("utf-8", "replace")[:7]) for x in texts], np.uint64)


def _shape(character: str) -> str:
    if character.isalpha():
        return "A" if character.isupper() else "a"
    return "9" if character.isdigit() else character


def _kind(character: str) -> str:
    return character if character.isspace() else unicodedata.category(character)
