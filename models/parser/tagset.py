"""The tags that a model predicts, each of which fills up to three columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from leyden.tasks.parser.conllu import BLANK, FEATS, UPOS, XPOS
from leyden.tasks.parser.lexicons import by_count
from leyden.tasks.parser.transitions import Array

Tags = Literal["all", "upos_xpos", "xpos", "upos"]
UNSEEN = -100  # the target that torch's losses leave out
_COLUMNS = (UPOS, XPOS, FEATS)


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
            self.counts[self._tag(analysis)] += count
        self.tags = by_count(self.counts)
        self._parts = list(zip(*(tag.split("\t") for tag in self.tags), strict=True))
        filled = zip(_COLUMNS, self._parts, strict=True)
        self.columns = [column for column, values in filled if set(values) != {BLANK}]

    def __len__(self) -> int:
        return len(self.tags)

    def ids(self, analyses: Sequence[str]) -> Array:
        """Return each gold analysis's tag.

        Fine-tuning can meet a new one. It stands for all the tags with its UPOS, whose id is the
        first one's plus the number of tags. If that is new too, it is UNSEEN.
        """
        numbers = {tag: number for number, tag in enumerate(self.tags)}
        coarse = {upos: len(self) + self._parts[0].index(upos) for upos in set(self._parts[0])}
        ids = {
            each: numbers.get(self._tag(each), coarse.get(each.partition("\t")[0], UNSEEN))
            for each in set(analyses)
        }
        return np.array([ids[analysis] for analysis in analyses], dtype=np.int64)

    def same_upos(self) -> Array:
        """Return `[tags, tags]`: whether two tags share their UPOS."""
        return np.equal.outer(self._parts[0], self._parts[0])

    def values(self, ids: Sequence[int]) -> dict[int, list[str]]:
        """Return what a sentence's tags put in each predicted column."""
        return {x: [self._parts[x - UPOS][number] for number in ids] for x in self.columns}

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

    def _tag(self, analysis: str) -> str:
        upos, xpos, feats = analysis.split("\t")
        if self.kind == "xpos" and xpos != BLANK:
            upos = self._coarse.get(xpos, upos)
        xpos = BLANK if self.kind == "upos" else xpos
        return "\t".join((upos, xpos, feats if self.kind == "all" else BLANK))
