"""A split's pictures and their labels, before any has been decoded."""

import hashlib
import json
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from leyden.datamodules.image.several_labels import labels_in
from leyden.errors import UserError
from leyden.tasks.image import pictures


class Unlabelled(UserError):
    """A folder or table has pictures but no classes, as a competition's test set has."""


@dataclass(frozen=True)
class Listing:
    """Pictures in files of their own, or in the rows of an array.

    Attributes:
        source: The folder or file that lists them.
        names: Each one's path from `folder`, or its place in a CIFAR file.
        pixels: [pictures, height, width, 3] bytes, if they have no files.
        notes: What was passed over.
        separator: If a picture may have any number of labels, what stands between them.
        irregular: Says which row of a table has no label or several, if `separator` does not tell.
    """

    source: Path
    folder: Path
    names: list[str]
    labels: list[str]
    pixels: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    irregular: str | None = None

    def __len__(self) -> int:
        return len(self.names)

    def path(self, row: int) -> Path:
        return self.folder / self.names[row]

    def label_sets(self) -> list[tuple[str, ...]]:
        """Return each picture's labels."""
        found = {
            x: (x,) if self.separator is None else labels_in(x, self.separator)
            for x in set(self.labels)
        }
        return [found[x] for x in self.labels]

    def counts(self) -> Counter[str]:
        """Return the number of pictures with each label."""
        if self.separator is None:
            return Counter(self.labels)
        return Counter(label for labels in self.label_sets() for label in labels)

    def strata(self) -> list[str]:
        """Return each picture's rarest label, which is the one that a split must share out."""
        if self.separator is None:
            return self.labels
        counts = self.counts()
        return [min(own, key=lambda x: (counts[x], x), default="") for own in self.label_sets()]

    def checksum(self, contents: list[str] | None = None) -> str:
        """Return a SHA-256 of the labels, with the pictures' digests or else their names."""
        return hashlib.sha256(
            json.dumps([contents or self.names, self.labels]).encode()
        ).hexdigest()

    def only(self, rows: Sequence[int]) -> "Listing":
        if len(rows) == len(self):
            return self
        names, labels = ([column[row] for row in rows] for column in (self.names, self.labels))
        pixels = None if self.pixels is None else self.pixels[list(rows)]
        return replace(self, names=names, labels=labels, pixels=pixels)


def class_name(text: str) -> str:
    """Return a label in one form: macOS decomposes the accents in a folder's name."""
    return unicodedata.normalize("NFC", pictures.shown(text))
