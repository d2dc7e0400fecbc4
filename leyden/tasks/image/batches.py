"""What passes from a set of pictures to its model."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from torch import Tensor


class Batch(NamedTuple):
    """A training batch.

    Attributes:
        pixels: [pictures, 3, size, size], from 0 to 255. Bytes, unless pictures have been mixed.
        labels: Each picture's class; in a mixture, the larger part's.
        soft_labels: After mixup or cutmix, each class's share: [pictures, classes].
    """

    pixels: Tensor
    labels: Tensor
    soft_labels: Tensor | None = None


class EvaluationBatch(NamedTuple):
    """A batch to score, which may be empty.

    Attributes:
        names: Where each picture is from.
        number: The batch's place in its split.
        digests: Of each picture's pixels, so that copies count as one piece of evidence.
    """

    pixels: Tensor
    labels: Tensor
    names: list[str]
    number: int
    digests: list[int] | None = None


def class_names(vocabs: Mapping[str, Any]) -> list[str]:
    """Return the classes, which are stored as a JSON list."""
    return json.loads(vocabs["classes"])


def commonest_classes(vocabs: Mapping[str, Any]) -> list[int] | None:
    """Return the classes' numbers, from the commonest in training down, if that is known."""
    if "class_counts" not in vocabs:
        return None
    counts, names = json.loads(vocabs["class_counts"]), class_names(vocabs)
    return sorted(range(len(names)), key=lambda number: -counts.get(names[number], 0))
