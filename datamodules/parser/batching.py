"""Training batches: whole sentences, or single states."""

import numpy as np

from leyden.datamodules.parser.gold_reader import GoldReader
from leyden.datamodules.stream import ShuffledRows
from leyden.seeding import derive_seed
from leyden.tasks.length_batching import cut_by_tokens
from leyden.tasks.parser.batches import Derivations, SentenceBatch, StateBatch
from leyden.tasks.parser.transitions import Array


class SentenceBatches:
    """Sentences of about one length, within a budget of words, regrouped each epoch."""

    def __init__(self, lengths: Array, words: int, seed: int) -> None:
        self.lengths, self.seed = lengths, seed
        self.bounds = cut_by_tokens(np.sort(lengths), words)
        self.per_epoch = len(self.bounds) - 1
        self._epoch, self._sentences, self._batches = -1, lengths[:0], lengths[:0]

    def __getitem__(self, number: int) -> SentenceBatch:
        epoch, index = divmod(number, self.per_epoch)
        if epoch != self._epoch:
            random = np.random.default_rng(derive_seed(self.seed, "sentences", epoch))
            self._sentences = np.lexsort((random.random(len(self.lengths)), self.lengths))
            self._epoch, self._batches = epoch, random.permutation(self.per_epoch)
        batch = self._batches[index]
        chosen = self._sentences[self.bounds[batch] : self.bounds[batch + 1]]
        return SentenceBatch(chosen, len(self.lengths) / self.per_epoch)


class StateBatches:
    """States in a new order each epoch."""

    def __init__(self, derivations: Derivations, size: int, seed: int) -> None:
        self.size = size
        self.words, self.states = (
            ShuffledRows(np.arange(counts.sum()), batch_size=size, seed=seed)
            for counts in (derivations.lengths, derivations.steps)
        )
        self.per_epoch = self.states.per_epoch

    def __getitem__(self, number: int) -> StateBatch:
        (words,), (states,) = self.words[number], self.states[number]
        return StateBatch(words, states, self.size, number // self.per_epoch + 1)


class GoldReaderBatches:
    """States as the gold reader gives them. A tagger's reader takes one action for each word."""

    def __init__(self, derivations: Derivations, slots: int) -> None:
        self.size = slots
        self.words = GoldReader(derivations.lengths, slots)
        self.states = GoldReader(derivations.steps, slots)
        self.per_epoch = self.states.per_epoch

    def __getitem__(self, number: int) -> StateBatch:
        states, passes = self.states[number]
        return StateBatch(self.words[number][0], states, self.size, passes)
