"""A test's sentences as items to resample. A sentence's words are drawn together."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from leyden.models.parser.metrics import Row
from leyden.statistics.items import Example, Items, ratio
from leyden.tasks.parser.conllu import DEPREL, FEATS, FORM, HEAD, LEMMA, UPOS, XPOS

_SCORED_COLUMNS = (FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL)


class Parsed(NamedTuple):
    """A gold sentence, its parse, and each metric's numerator and denominator."""

    gold: Sequence[Row]
    columns: Mapping[int, Sequence[str]]
    counts: dict[str, tuple[int, int]]

    def example(self) -> Example:
        """Return its words, and both analyses as `word/tag/head/relation`."""
        tag = next(([x] for x in (UPOS, XPOS) if x in self.columns), [])
        shown, forms = [*tag, HEAD, DEPREL], [row[FORM] for row in self.gold]
        gold = ([row[at] for row in self.gold] for at in shown)
        reference, prediction = (
            " ".join(map("/".join, zip(forms, *side, strict=True)))
            for side in (gold, (self.columns[at] for at in shown))
        )
        return Example(" ".join(forms), reference, prediction)


def of_sentences(sentences: Sequence[Parsed]) -> Items:
    """Return an item for each gold sentence, with LAS first."""
    names = dict.fromkeys(["las", "uas", *(name for each in sentences for name in each.counts)])
    statistics = {
        name: ratio(*np.array([each.counts.get(name, (0, 0)) for each in sentences]).T)
        for name in names
    }
    identities = [
        "\t".join(row[at] for row in each.gold for at in _SCORED_COLUMNS) for each in sentences
    ]
    return Items("sentences", [each.example() for each in sentences], statistics, identities)
