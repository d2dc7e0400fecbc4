"""The tags that a model predicts, each of which fills up to three columns."""

from collections import Counter
from collections.abc import Mapping
from typing import Literal

import numpy as np

from leyden.tasks.parser.conllu import BLANK, FEATS, MISSING, TAGS, UPOS, XPOS
from leyden.tasks.parser.lexicons import by_count
from leyden.tasks.parser.transitions import Array

Tags = Literal["all", "upos_xpos", "xpos", "upos"]


class Tagset:
    """Numbers the tags by falling count. A tag is UPOS, XPOS and FEATS, joined by tabs.

    Attributes:
        columns: Those that it predicts: the ones that it covers, and that training filled.
    """

    def __init__(self, analyses: Mapping[str, int], kind: Tags) -> None:
        self.kind = kind
        self._coarse: dict[str, str] = {}  # the commonest UPOS of each XPOS
        pairs = Counter[str]()
        for analysis, count in analyses.items():
            pairs[analysis.rpartition("\t")[0]] += count
        for upos, xpos in (pair.split("\t") for pair in by_count(pairs)):
            self._coarse.setdefault(xpos, upos)
        self.counts = Counter[str]()
        for analysis, count in analyses.items():
            self.counts[self.tag_of(analysis)] += count
        self.tags = by_count(self.counts)
        self._parts = list(zip(*(tag.split("\t") for tag in self.tags), strict=True))
        self._numbers = {tag: number for number, tag in enumerate(self.tags)}
        self._arrays = [np.array(values, dtype=object) for values in self._parts]
        filled = zip(TAGS, self._parts, strict=True)
        self.columns = [column for column, values in filled if set(values) != {BLANK}]

    def __len__(self) -> int:
        return len(self.tags)

    def agreeing(self, analysis: str) -> list[int]:
        """Return the tags that agree with a gold analysis wherever it is not missing."""
        given = zip(TAGS, self.tag_of(analysis).split("\t"), strict=True)
        parts = [x or (MISSING if column in self.columns else BLANK) for column, x in given]
        if MISSING not in parts:
            number = self._numbers.get("\t".join(parts))
            return [] if number is None else [number]
        agree = np.ones(len(self), dtype=bool)
        for values, part in zip(self._arrays, parts, strict=True):
            if part != MISSING:
                agree &= values == part
        return list(np.flatnonzero(agree).tolist())

    def commonest(self, column: int) -> str:
        """Return the value that a column had most often in training."""
        counts = Counter[str]()
        for tag, value in zip(self.tags, self._parts[column - UPOS], strict=True):
            counts[value] += self.counts[tag]
        return by_count(counts)[0]

    def values(self, ids: Array) -> dict[int, list[str]]:
        """Return what some words' tags put in each predicted column."""
        return {x: self._arrays[x - UPOS][ids].tolist() for x in self.columns}

    def parts(self) -> Array:
        """Return `[tags, parts]`: whether a tag has each UPOS, XPOS, and feature with its value."""
        numbers: dict[tuple[int, str], int] = {}
        owned = []
        for upos, xpos, feats in zip(*self._parts, strict=True):
            parts = [(UPOS, upos), (XPOS, xpos), *((FEATS, each) for each in feats.split("|"))]
            owned.append([numbers.setdefault(part, len(numbers)) for part in parts])
        table = np.zeros((len(self), len(numbers)), dtype=np.float32)
        for row, columns in zip(table, owned, strict=True):
            row[columns] = 1
        return table

    def tag_of(self, analysis: str) -> str:
        """Return as much of an analysis as this kind of tag holds."""
        upos, xpos, feats = analysis.split("\t")
        if self.kind == "xpos" and xpos not in (BLANK, MISSING):
            upos = self._coarse.get(xpos, upos)
        xpos = BLANK if self.kind == "upos" else xpos
        return "\t".join((upos, xpos, feats if self.kind == "all" else BLANK))
