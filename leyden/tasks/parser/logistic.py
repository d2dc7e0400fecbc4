"""Logistic regression over hashed features, trained with Adagrad."""

import numpy as np

from leyden.tasks.parser.transitions import Array

BITS = 20
_PRECISION = 128
_EPOCHS, _BATCH, _FEWEST_STEPS = 4, 128, 200
_RATE, _DAMPING = 0.2, 0.3
_LEARNT = 0.003  # an example with a smaller error changes nothing, which keeps the weights few


class Logistic:
    """Holds `[rows, 2]` weights: a feature's number, and its share of the log-odds.

    They are whole numbers, so an answer does not depend on the machine or on its batch.
    """

    def __init__(self, weights: Array) -> None:
        self.weights = weights
        self._table = np.zeros(1 << BITS, dtype=np.int16)
        self._table[weights[:, 0]] = weights[:, 1]

    @classmethod
    def learn(cls, features: Array, answers: Array) -> "Logistic":
        """Learn from `[examples, features]` numbers, and a yes or no for each example."""
        weights, squares = np.zeros(1 << BITS), np.full(1 << BITS, _DAMPING)
        random = np.random.RandomState(0)
        for _ in range(max(_EPOCHS, _FEWEST_STEPS // (len(answers) // _BATCH + 1))):
            order = random.permutation(len(answers))
            for start in range(0, len(order), _BATCH):
                batch = order[start : start + _BATCH]
                rows = features[batch]
                errors = (1 + np.tanh(weights.take(rows).sum(1) / 2)) / 2 - answers[batch]
                wrong = np.abs(errors) > _LEARNT
                used, places = np.unique(rows[wrong].ravel(), return_inverse=True)
                gradient = np.bincount(places, np.repeat(errors[wrong], rows.shape[1]))
                squares[used] += gradient**2
                weights[used] -= _RATE * gradient / np.sqrt(squares[used])
        rounded = np.rint(weights * _PRECISION).astype(np.int32)
        kept = np.flatnonzero(np.abs(rounded) > 1)
        return cls(np.column_stack([kept, rounded[kept]]).astype(np.int32))

    def log_odds(self, features: Array) -> Array:
        return np.asarray(self._table.take(features).sum(1, dtype=np.int64) / _PRECISION)
