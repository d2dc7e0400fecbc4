"""What treebank data hands to a parser."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np

from leyden.tasks.parser.transitions import Array

Batching = Literal["sentences", "states", "reader"]


@dataclass(frozen=True)
class Derivations:
    """The training sentences, end to end. Batches number their sentences, words and states.

    Attributes:
        forms: Each word's form.
        analyses: Each word's UPOS, XPOS and FEATS, joined by tabs; each is empty if it is missing.
        heads: Each word's head in the tree that the actions build.
        lengths: The words in each sentence.
        actions: The gold action of each state.
        steps: The states in each sentence.
        has_head: Whether each word's head was annotated. If not, the actions build a placeholder.
        has_label: Likewise for the label of its arc.
    """

    forms: list[str]
    analyses: list[str]
    heads: Array
    lengths: Array
    actions: Array
    steps: Array
    has_head: Array
    has_label: Array


class SentenceBatch(NamedTuple):
    """Whole sentences.

    Attributes:
        sentences: Their numbers in the training set.
        size: The mean number of sentences in a batch.
    """

    sentences: Array
    size: float


class StateBatch(NamedTuple):
    """Words for a tagger and states for a parser, each from a stream of its own.

    Attributes:
        size: The number that a full batch has of each.
        passes: The gold reader's counter: the pass over the states that this batch is from.
    """

    words: Array
    states: Array
    size: float
    passes: int


Batch = SentenceBatch | StateBatch


@runtime_checkable
class HasDerivations(Protocol):
    """Data that a parser can train on."""

    batching: Batching
    vectors_file: Path | None

    def derivations(self) -> Derivations:
        """Return what the numbers in the training batches refer to."""

    def word_vectors(self, dim: int, wanted: Container[str]) -> dict[str, Array]:
        """Return the vectors that `vectors_file` has for some words."""

    def cached_rows(self, name: str, count: int, make: Callable[[], Iterable[Array]]) -> Array:
        """Return half-precision rows on disk. `make` yields them, unless they are there already."""


def starts_of(counts: Array) -> Array:
    """Return where each of some runs starts, when they lie end to end."""
    return np.cumsum(counts) - counts


def spans(starts: Array, counts: Array) -> Array:
    """Return `counts[i]` numbers from each `starts[i]` on, end to end."""
    return np.arange(counts.sum()) + np.repeat(starts - starts_of(counts), counts)
