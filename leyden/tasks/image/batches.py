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
    """

    pixels: Tensor
    labels: Tensor
    names: list[str]
    number: int


def class_names(vocabs: Mapping[str, Any]) -> list[str]:
    """Return the classes, which are stored as a JSON list."""
    return json.loads(vocabs["classes"])
