"""What translation data hands to a translation model."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch

from leyden.tasks.nmt.subwords import END, PAD


class Direction(NamedTuple):
    """A source and a target language."""

    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"

    @property
    def label(self) -> str:
        """Its name in logs, which for monolingual text is the language alone."""
        return self.source if self.source == self.target else str(self)


class Pairs(NamedTuple):
    """Encoded sentence pairs. Each row is a start token, subwords, the end token and padding."""

    direction: Direction
    source: torch.Tensor  # [sentences, source positions]
    target: torch.Tensor  # [sentences, target positions]
    target_tokens: int  # those to predict; counted here to spare the device a synchronisation
    longest_source: int  # in the whole corpus, in subwords
    original: "Pairs | None" = None  # if `source` was generated, the pairs that it came from
    target_shares: torch.Tensor | None = None  # each subword's, of all the corpus's targets

    @property
    def label(self) -> str:
        """Its name in logs, such as `en`, `en-fr` or, after back-translation, `en-fr-en`."""
        if self.original is None:
            return self.direction.label
        return str(Route(self.original.direction.source, *self.direction))


class Route(NamedTuple):
    """Two translations in a row, the second of the first's output."""

    source: str
    via: str
    target: str

    def __str__(self) -> str:
        return "-".join(self)


class Lookahead:
    """The unpadded sources of several steps on one rank, and the current step's place among them.

    It is no tuple or dataclass, so that Lightning leaves it on the host.
    """

    def __init__(self, sources: list[list[list[int]]], place: int) -> None:
        self.sources, self.place = sources, place


class BackTranslationBatch(NamedTuple):
    """Pairs whose sources the model translates itself, to learn from its translations."""

    route: Route
    pairs: Pairs
    lookahead: Lookahead


# A batch holds one entry per loss term, and each term one `Pairs` or `BackTranslationBatch` per
# direction. The discriminator and the language models have one per language for each update.
TrainingBatch = dict[str, list[Any]]


class TextPairs(NamedTuple):
    """Untouched lines to score on. A rank with nothing left to score gets none."""

    direction: Direction
    indices: list[int]
    sources: list[str]
    references: list[str]


class TextRoute(NamedTuple):
    """Untouched lines to score after two translations."""

    route: Route
    indices: list[int]
    sources: list[str]
    references: list[str]


class ParallelText(NamedTuple):
    """One direction's training pairs, and any further text in its target language."""

    direction: Direction
    sources: list[str]
    targets: list[str]
    monolingual: list[str]


class SubwordVectors(NamedTuple):
    """Some subwords' ids, and a row of values for each."""

    ids: np.ndarray
    values: np.ndarray


@runtime_checkable
class HasTerms(Protocol):
    """Data that can name its loss terms before training starts."""

    def term_names(self) -> list[str]:
        """Return the keys of its training batches."""


@runtime_checkable
class HasParallelText(Protocol):
    """Data that a phrase-based translator can learn from."""

    def parallel_texts(self) -> Iterator[ParallelText]:
        """Yield the text of each direction that is both trained on pairs and scored."""


@runtime_checkable
class HasStart(Protocol):
    """Data that may build phrase-based translators from monolingual text."""

    def starts(self) -> Iterator[tuple[Direction, dict[str, Any]]]:
        """Yield the state of each direction's."""

    def failure(self) -> str | None:
        """Return why the texts cannot teach a translator, if the run has no other teacher."""


@runtime_checkable
class HasVectors(Protocol):
    """Data that may have pretrained vectors."""

    def subword_vectors(self, dim: int, langs: Sequence[str]) -> SubwordVectors | None:
        """Return the vectors for an embedding table that serves these languages."""


def pad_sentences(sentences: Sequence[Sequence[int] | np.ndarray], start: int) -> torch.Tensor:
    """Return `[sentences, longest + 2]` ids, each row between its start and end tokens."""
    rows = np.full((len(sentences), max(map(len, sentences)) + 2), PAD, dtype=np.int64)
    rows[:, 0] = start
    for row, ids in zip(rows, sentences, strict=True):
        row[1 : len(ids) + 1] = ids
        row[len(ids) + 1] = END
    return torch.from_numpy(rows)
