"""Many sentences in one flat array, so that every step works on all of them at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

BOUNDARY, UNKNOWN, FIRST_WORD = range(3)
# A phrase of up to four words packs into one int64, its first word in the lowest bits.
WORD_BITS, MAX_PHRASE = 15, 4


def spread(starts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for every member of some ranges, its range's number and its own value."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(sizes) + sizes)[owners]


def ranks(groups: np.ndarray) -> np.ndarray:
    """Number the members of each run of equal values from 0."""
    index = np.arange(len(groups))
    first = np.ones(len(groups), dtype=bool)
    first[1:] = groups[1:] != groups[:-1]
    return index - np.maximum.accumulate(index * first)


def unpack(phrases: np.ndarray) -> np.ndarray:
    """Return the words of packed phrases as [phrases, MAX_PHRASE], padded with BOUNDARY."""
    return (phrases[:, None] >> (WORD_BITS * np.arange(MAX_PHRASE))) & (2**WORD_BITS - 1)


@dataclass(frozen=True)
class Sentences:
    """Word ids end to end, and how many belong to each sentence."""

    words: np.ndarray
    lengths: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Sentences"]) -> "Sentences":
        """Return the sentences of several parts, in order."""
        words, lengths = [part.words for part in parts], [part.lengths for part in parts]
        return cls(np.concatenate(words), np.concatenate(lengths))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each sentence begins in `words`."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def owners(self) -> np.ndarray:
        """Each word's sentence."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def places(self) -> np.ndarray:
        """How many words come before each word in its sentence."""
        return np.arange(len(self.words)) - self.starts[self.owners]

    @cached_property
    def remaining(self) -> np.ndarray:
        """How many words its sentence has from each word on."""
        return self.lengths[self.owners] - self.places

    def take(self, lines: np.ndarray) -> "Sentences":
        """Return some of the sentences."""
        lengths = self.lengths[lines]
        return Sentences(self.words[spread(self.starts[lines], lengths)[1]], lengths)

    def neighbours(self, offset: int) -> np.ndarray:
        """Return the word at an offset from each word, or BOUNDARY outside its sentence."""
        inside = (offset >= -self.places) & (offset < self.remaining)
        return np.where(inside, np.roll(self.words, -offset), BOUNDARY)

    def phrases(self, starts: np.ndarray, sizes: np.ndarray | int) -> np.ndarray:
        """Return spans of `words`, packed."""
        packed = np.zeros(len(starts), dtype=np.int64)
        for place in range(MAX_PHRASE):
            words = self.words.take(starts + place, mode="clip")
            packed |= (words * (place < sizes)) << (WORD_BITS * place)
        return packed
