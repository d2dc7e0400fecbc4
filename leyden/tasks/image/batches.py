"""What passes from a set of pictures to its model."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor


class Batch(NamedTuple):
    """A training batch.

    Attributes:
        pixels: [pictures, 3, size, size], from 0 to 255. Bytes, unless pictures have been mixed.
        labels: Each picture's class; in a mixture, the larger part's. If a picture may have
            several, they are [pictures, classes] of 0 and 1.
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
        digests: Of each picture's pixels, by which its features are cached.
        groups: The same number for copies, so that they count as one piece of evidence.
        checksums: Of each picture's file, which tell whether two runs were tested alike.
    """

    pixels: Tensor
    labels: Tensor
    names: list[str]
    number: int
    digests: list[int] | None = None
    groups: list[int] | None = None
    checksums: list[str] | None = None

    def identities(self) -> Sequence[int | str]:
        """Return the best that is known of which pictures are one and the same."""
        return self.groups or self.digests or self.names


def class_names(vocabs: Mapping[str, Any]) -> list[str]:
    """Return the classes, which are stored as a JSON list."""
    return json.loads(vocabs["classes"])


def label_separator(vocabs: Mapping[str, Any]) -> str | None:
    """Return what a table has between a picture's labels, if a picture may have several."""
    return json.loads(vocabs.get("label_separator", "null"))


def class_counts(vocabs: Mapping[str, Any]) -> list[int] | None:
    """Return each class's number of training pictures, if that is known."""
    if "class_counts" not in vocabs:
        return None
    counts = json.loads(vocabs["class_counts"])
    return [counts.get(name, 0) for name in class_names(vocabs)]


def commonest_classes(vocabs: Mapping[str, Any]) -> list[int] | None:
    """Return the classes' numbers, from the commonest in training down, if that is known."""
    counts = class_counts(vocabs)
    return None if counts is None else sorted(range(len(counts)), key=lambda x: -counts[x])
