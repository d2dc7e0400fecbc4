"""An interpolated Kneser-Ney language model that scores many continuations at once."""

from itertools import pairwise

import numpy as np

from leyden.models.pbsmt.sentences import BOUNDARY, WORD_BITS, Sentences

NO_CONTEXT = 0
SENTENCE_START = 1 + BOUNDARY
DISCOUNTS = np.array([0.0, 0.8, 1.15, 1.4])  # for n-grams seen never, once, twice and more often


class _Index:
    """A hash table from distinct keys to their positions; several times faster than bisecting."""

    def __init__(self, keys: np.ndarray) -> None:
        bits = (4 * len(keys) + 1).bit_length()
        self._shift, self._mask = 64 - bits, 2**bits - 1
        self._keys = np.append(keys, -1)
        self._slots = np.full(2**bits, -1, dtype=np.int32)
        waiting, slots = np.arange(len(keys)), self._hash(keys)
        while len(waiting):
            free = self._slots[slots] < 0
            self._slots[slots[free]] = waiting[free]
            lost = self._slots[slots] != waiting
            waiting, slots = waiting[lost], (slots[lost] + 1) & self._mask

    def _hash(self, keys: np.ndarray) -> np.ndarray:
        return ((keys * -0x61C8864680B583EB) >> self._shift) & self._mask

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return each key's position, or -1."""
        slots = self._hash(keys)
        found = self._slots.take(slots)
        wrong = np.flatnonzero((found >= 0) & (self._keys.take(found) != keys))
        slots = slots[wrong]
        while len(wrong):
            slots = (slots + 1) & self._mask
            found[wrong] = other = self._slots.take(slots)
            again = (other >= 0) & (self._keys.take(other) != keys[wrong])
            wrong, slots = wrong[again], slots[again]
        return found


class NgramModel:
    """An automaton whose states are the n-grams seen. BOUNDARY opens and closes a sentence."""

    def __init__(self, sentences: Sentences, size: int, order: int = 4) -> None:
        self.size = size
        framed = Sentences(
            np.full(len(sentences.words) + 2 * len(sentences), BOUNDARY), sentences.lengths + 2
        )
        words, places = framed.words, framed.places
        words[(places > 0) & (framed.remaining > 1)] = sentences.words

        # Number the n-grams, shortest first. Each has a context and a suffix one word shorter.
        keys, suffixes = [np.array([-2]), np.arange(size)], [np.zeros(1 + size, dtype=np.int64)]
        raw_counts = [np.zeros(1 + size)]
        bounds, ending = [1, 1 + size], 1 + words
        for length in range(2, order + 1):
            at = np.flatnonzero(places >= length - 1)
            distinct, first, inverse, seen = np.unique(
                ending[at - 1] * size + words[at], True, True, True
            )
            keys.append(distinct)
            suffixes.append(ending[at[first]])
            # Others count the distinct words before them, but nothing precedes a sentence.
            raw_counts.append(seen * ((length == order) | (places[at[first]] == length - 1)))
            ending[at] = bounds[-1] + inverse
            bounds.append(bounds[-1] + len(distinct))
        key, self._suffix, total = np.concatenate(keys), np.concatenate(suffixes), bounds[-1]
        counts = np.concatenate(raw_counts) + np.bincount(self._suffix[1 + size :], None, total)

        context = np.maximum(key, 0) // size
        discounts = DISCOUNTS[np.minimum(counts, len(DISCOUNTS) - 1).astype(np.int64)]
        mass = np.bincount(context, counts, total)
        spare = np.where(mass > 0, np.bincount(context, discounts, total) / np.maximum(mass, 1), 1)
        probability = (counts - discounts) / np.maximum(mass, 1)[context]
        probability[NO_CONTEXT] = 1 / size
        for start, stop in pairwise(bounds):
            shorter = probability[self._suffix[start:stop]]
            probability[start:stop] += spare[context[start:stop]] * shorter
        self._log_probability = np.log(probability).astype(np.float32)
        self._log_spare = np.log(spare).astype(np.float32)
        self._next = np.where(np.arange(total) < bounds[-2], np.arange(total), self._suffix)
        self._keys, self._index = key, _Index(key)

    def arrays(self) -> list[np.ndarray]:
        states = (x.astype(np.int32) for x in (self._suffix, self._next))
        return [self._keys, *states, self._log_probability, self._log_spare]

    @classmethod
    def from_arrays(cls, arrays: list[np.ndarray], size: int) -> "NgramModel":
        model = cls.__new__(cls)
        model._keys, *states, model._log_probability, model._log_spare = arrays
        model._suffix, model._next = (x.astype(np.int64) for x in states)
        model.size, model._index = size, _Index(model._keys)
        return model

    def step(self, states: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each word's log probability in its state, and the state that follows."""
        found = self._index.find(states * self.size + words)
        scores = np.zeros(len(words), dtype=np.float32)
        missing = np.flatnonzero(found < 0)
        states, words = states[missing], words[missing]
        while len(missing):
            scores[missing] += self._log_spare[states]
            states = self._suffix[states]
            found[missing] = shorter = self._index.find(states * self.size + words)
            again = np.flatnonzero(shorter < 0)
            missing, states, words = missing[again], states[again], words[again]
        return scores + self._log_probability.take(found), self._next.take(found)

    def score(self, sentences: Sentences) -> np.ndarray:
        """Return each whole sentence's log probability."""
        states, scores = np.full(len(sentences), SENTENCE_START), np.zeros(len(sentences))
        for place in range(sentences.lengths.max(initial=0)):
            going = np.flatnonzero(sentences.lengths > place)
            words = sentences.words[sentences.starts[going] + place]
            gained, states[going] = self.step(states[going], words)
            scores[going] += gained
        return np.asarray(scores + self.step(states, np.full(len(sentences), BOUNDARY))[0])

    def extend(self, states: np.ndarray, phrases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `step`, for packed phrases, which may be empty."""
        scores, states = np.zeros(len(states), dtype=np.float32), states.copy()
        going = np.flatnonzero(phrases)
        phrases = phrases[going]
        while len(going):
            gained, states[going] = self.step(states[going], phrases & (2**WORD_BITS - 1))
            scores[going] += gained
            phrases = phrases >> WORD_BITS
            more = np.flatnonzero(phrases)
            going, phrases = going[more], phrases[more]
        return scores, states
