"""Training batches of a fixed number of tokens."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from leyden.datamodules.nmt.corpus import Corpus
from leyden.seeding import derive_seed
from leyden.tasks.length_batching import cut_by_tokens
from leyden.tasks.nmt.batches import (
    BackTranslationBatch,
    Direction,
    Lookahead,
    Pairs,
    Route,
    TrainingBatch,
    pad_sentences,
)
from leyden.tasks.nmt.protection import Copying

Sentences = tuple[list[list[int]], list[list[int]]]


class BatchSize(NamedTuple):
    """`Bitext` describes each field."""

    max_length: int
    batch_tokens: int
    batch_sentences: int | None


class Bitext:
    """The pairs of one direction that are fit to train on, cut into batches by length.

    Args:
        direction: The languages.
        corpora: The source and target sentences.
        starts: The source and target start tokens.
        held_out: Lines that are for validation.
        max_length: Pairs with a longer side, in subwords, are dropped.
        batch_tokens: Sentences times the longest side, with its end token.
        batch_sentences: A fixed number of sentences, in place of `batch_tokens`.
        copying: Hides the words that are copied.
        filters: Each returns the lines to drop, among those left, for the reason that it is under.
    """

    def __init__(
        self,
        direction: Direction,
        corpora: tuple[Corpus, Corpus],
        starts: tuple[int, int],
        held_out: np.ndarray,
        max_length: int,
        batch_tokens: int,
        batch_sentences: int | None = None,
        copying: Copying | None = None,
        filters: Mapping[str, Callable[[np.ndarray], np.ndarray]] | None = None,
    ) -> None:
        self.copying = copying
        self.direction, self.corpora, self.starts = direction, corpora, starts
        source, target = (corpus.lengths for corpus in corpora)
        longer = np.maximum(source, target)
        available = np.ones(len(source), dtype=bool)
        available[held_out] = False
        blank = available & (np.minimum(source, target) == 0)
        too_long = available & ~blank & (longer > max_length)
        self.blank, self.too_long = int(blank.sum()), int(too_long.sum())
        self.lines = np.flatnonzero(available & ~blank & ~too_long)
        self.filtered: dict[str, int] = {}
        for reason, unfit in (filters or {}).items():
            dropped = unfit(self.lines)
            self.lines, self.filtered[reason] = np.setdiff1d(self.lines, dropped), len(dropped)
        self.longest_source = int(source[self.lines].max(initial=0))
        # Sorting by the longer side, then by the difference, leaves little padding on either.
        longer, gap = longer[self.lines], (source - target)[self.lines]
        self._keys = longer.astype(np.int64) * (2 * int(longer.max(initial=0)) + 1) + gap
        # Shuffling only reorders pairs of equal length, so every epoch has the same cuts.
        if batch_sentences is None:
            self._bounds = cut_by_tokens(np.sort(longer) + 1, batch_tokens)
        else:
            self._bounds = [*range(0, len(longer), batch_sentences), len(longer)]
        # The order of the lines and of the batches, in the latest epoch of each seed.
        self._plans: dict[int, tuple[int, np.ndarray, np.ndarray]] = {}

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def lines_of(self, seed: int, number: int) -> list[int]:
        """Return the lines in batch `number` of the stream, which has each once an epoch."""
        epoch, index = divmod(number, len(self))
        if seed not in self._plans or self._plans[seed][0] != epoch:
            random = np.random.default_rng(derive_seed(seed, "pairs", *self.direction, epoch))
            shuffled = random.permutation(len(self.lines))
            order = self.lines[shuffled[np.argsort(self._keys[shuffled], kind="stable")]]
            self._plans[seed] = (epoch, order, random.permutation(len(self)))
        _, order, turns = self._plans[seed]
        return order[self._bounds[turns[index]] : self._bounds[turns[index] + 1]].tolist()

    def batch(self, seed: int, number: int) -> Pairs:
        """Return batch `number` of an endless stream."""
        return self.pairs(*self.sentences(self.lines_of(seed, number), number))

    def sentences(self, lines: list[int], number: int) -> Sentences:
        """Return the sources and the targets on some lines, as batch `number` has them."""
        sources, targets = ([corpus[line].tolist() for line in lines] for corpus in self.corpora)
        if self.copying is not None:
            for i, pair in enumerate(zip(sources, targets, strict=True)):
                sources[i], targets[i] = self.copying.for_training(*pair, number)
        return sources, targets

    def pairs(self, sources: list[list[int]], targets: list[list[int]]) -> Pairs:
        return Pairs(
            self.direction,
            pad_sentences(sources, self.starts[0]),
            pad_sentences(targets, self.starts[1]),
            target_tokens=sum(map(len, targets)) + len(targets),
            longest_source=self.longest_source,
            target_shares=self.corpora[1].shares,
        )


class Repeated(NamedTuple):
    """One of several batches that a step takes from a stream."""

    bitext: Bitext
    turn: int
    times: int

    def batch(self, seed: int, number: int) -> Pairs:
        return self.bitext.batch(seed, number * self.times + self.turn)


class BackTranslationStream:
    """A stream whose batches show the sources of a whole window of `ahead` steps."""

    def __init__(self, route: Route, bitext: Bitext, ahead: int) -> None:
        self.route, self.bitext, self.ahead = route, bitext, ahead
        self._window: tuple[int, range] | None = None

    def batch(self, seed: int, number: int, ranks: int = 1) -> BackTranslationBatch:
        seed, place = derive_seed(seed, self.route), number // ranks % self.ahead
        first = number - place * ranks
        numbers = range(first, first + self.ahead * ranks, ranks)
        if self._window != (seed, numbers):
            bitext, self._window = self.bitext, (seed, numbers)
            self._sentences = [bitext.sentences(bitext.lines_of(seed, x), x) for x in numbers]
        lookahead = Lookahead([sources for sources, _ in self._sentences], place)
        return BackTranslationBatch(
            self.route, self.bitext.pairs(*self._sentences[place]), lookahead
        )


Stream = Bitext | Repeated | BackTranslationStream


class TermBatches:
    """Each step's pairs for every loss term and direction, each from a stream of its own."""

    def __init__(self, terms: Mapping[str, Sequence[Stream]], seed: int, ranks: int = 1) -> None:
        self.terms, self.seed, self.ranks = terms, seed, ranks
        every = (stream for streams in terms.values() for stream in streams)
        self.per_epoch = max(len(x if isinstance(x, Bitext) else x.bitext) for x in every)

    def __getitem__(self, number: int) -> TrainingBatch:
        batch: TrainingBatch = {}
        for term, streams in self.terms.items():
            # Terms that read the same text read it in different orders.
            seed = self.seed if term == "parallel" else derive_seed(self.seed, term)
            batch[term] = [
                x.batch(seed, number, self.ranks)
                if isinstance(x, BackTranslationStream)
                else x.batch(seed, number)
                for x in streams
            ]
        return batch
