"""Training batches of a fixed number of tokens."""

from collections.abc import Mapping, Sequence

import numpy as np

from leyden.datamodules.nmt.corpus import Corpus
from leyden.seeding import derive_seed
from leyden.sentence_batches import Direction, Pairs, TrainingBatch, cut_by_tokens, framed


class Bitext:
    """The pairs of one direction that are fit to train on, cut into batches by length.

    Args:
        direction: The languages.
        corpora: The source and target sentences.
        starts: The source and target start tokens.
        held_out: Lines that are for validation.
        max_length: Pairs with a longer side, in subwords, are dropped.
        batch_tokens: Sentences times the longest side, with its end token.
    """

    def __init__(
        self,
        direction: Direction,
        corpora: tuple[Corpus, Corpus],
        starts: tuple[int, int],
        held_out: np.ndarray,
        max_length: int,
        batch_tokens: int,
    ) -> None:
        self.direction, self.corpora, self.starts = direction, corpora, starts
        source, target = (corpus.lengths for corpus in corpora)
        longer = np.maximum(source, target)
        available = np.ones(len(source), dtype=bool)
        available[held_out] = False
        blank = available & (np.minimum(source, target) == 0)
        too_long = available & ~blank & (longer > max_length)
        self.blank, self.too_long = int(blank.sum()), int(too_long.sum())
        self.lines = np.flatnonzero(available & ~blank & ~too_long)
        self.longest_source = int(source[self.lines].max(initial=0))
        # Sorting by the longer side, then by the difference, leaves little padding on either.
        longer, gap = longer[self.lines], (source - target)[self.lines]
        self._keys = longer.astype(np.int64) * (2 * int(longer.max(initial=0)) + 1) + gap
        # Shuffling only reorders pairs of equal length, so every epoch has the same cuts.
        self._bounds = cut_by_tokens(np.sort(longer) + 1, batch_tokens)
        self._planned: tuple[int, int] | None = None

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def batch(self, seed: int, number: int) -> Pairs:
        """Return batch `number` of an endless stream that visits every pair once an epoch."""
        epoch, index = divmod(number, len(self))
        if self._planned != (seed, epoch):
            random = np.random.default_rng(derive_seed(seed, "pairs", *self.direction, epoch))
            shuffled = random.permutation(len(self.lines))
            self._sorted = self.lines[shuffled[np.argsort(self._keys[shuffled], kind="stable")]]
            self._turns, self._planned = random.permutation(len(self)), (seed, epoch)
        turn = self._turns[index]
        lines = self._sorted[self._bounds[turn] : self._bounds[turn + 1]].tolist()
        sources, targets = ([corpus[line] for line in lines] for corpus in self.corpora)
        return Pairs(
            self.direction,
            framed(sources, self.starts[0]),
            framed(targets, self.starts[1]),
            target_tokens=sum(map(len, targets)) + len(lines),
            longest_source=self.longest_source,
        )


class TermBatches:
    """Each step's pairs for every loss term and direction, each from a stream of its own."""

    def __init__(self, terms: Mapping[str, Sequence[Bitext]], seed: int) -> None:
        self.terms, self.seed = terms, seed
        self.per_epoch = max(len(stream) for streams in terms.values() for stream in streams)

    def __getitem__(self, number: int) -> TrainingBatch:
        return {
            term: [stream.batch(self.seed, number) for stream in streams]
            for term, streams in self.terms.items()
        }
