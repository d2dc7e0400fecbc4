"""What a task tells of each test item, so that its scores can be resampled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Formula = Literal[
    "ratio", "bleu", "chrf", "balanced_accuracy", "macro_f1", "average_precision", "auc"
]


class Example(NamedTuple):
    """An item as text: what the model was given, the right answer, and its own."""

    input: str
    reference: str
    prediction: str


class Statistics(NamedTuple):
    """A row for each item, and the formula that makes a score of any sample of the rows.

    A formula is named and not given as code, so that a report needs neither torch nor a plugin.
    Where there are parts, such as directions or labels, the score is the mean of theirs.

    | `formula` | `values` |
    |---|---|
    | `ratio` | [items, parts, 2]: a numerator and a denominator, each to be summed |
    | `bleu`, `chrf` | [items, parts, counts], as sacreBLEU counts them |
    | `balanced_accuracy`, `macro_f1` | [items, 2]: the true class and the predicted one |
    | `average_precision` | [items, parts, 2]: the model's score, and 1 if the label is true |
    | `auc` | [items, 2]: likewise |
    """

    formula: Formula
    values: np.ndarray


def ratio(numerators: ArrayLike, denominators: ArrayLike = 1) -> Statistics:
    """Return the statistics of one sum over another, such as right words over all words.

    Without denominators it is a mean over the items, such as accuracy.
    """
    pairs = np.stack(np.broadcast_arrays(numerators, denominators), -1).astype(float)
    return Statistics("ratio", pairs if pairs.ndim == 3 else pairs[:, None])


@dataclass(frozen=True)
class Items:
    """A whole split, in the units that are independent of one another.

    Attributes:
        unit: What they are, in the plural, such as `sentences`.
        statistics: By the metric's name without its split, such as `accuracy`.
        identities: What tells whether two runs were given the same item. By default it is the
            example's input and reference.
    """

    unit: str
    examples: Sequence[Example]
    statistics: Mapping[str, Statistics]
    identities: Sequence[str] | None = None
