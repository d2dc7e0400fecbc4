"""What one pass over a treebank counts, and how a checkpoint holds it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from leyden.tasks.parser.transitions import ArcStandard
from leyden.tasks.parser.typography import plain

_DIGIT = re.compile(r"\d")


def normalised(form: str, folds_quotes: bool = True) -> str:
    """Return a word as it is counted and looked up: accents composed, quotes straight, digits 9."""
    if form.isascii() and form.isalpha():
        return form
    return _DIGIT.sub("9", plain(form) if folds_quotes else unicodedata.normalize("NFC", form))


def by_count(counts: Mapping[str, int]) -> list[str]:
    """Return the entries by falling count, and ties in string order."""
    return sorted(counts, key=lambda entry: (-counts[entry], entry))


@dataclass(frozen=True)
class Lexicons:
    """Counts, from which those of lower-cased words, affixes, characters and tags all follow.

    Attributes:
        words: Normalised forms.
        analyses: A word's UPOS, XPOS and FEATS, joined by tabs.
        labels: The labels of all arcs.
        root_labels: Those of the root's arcs.
        swaps: Whether the transition system has a swap action.
        next_word_label: The commonest label of words whose head is the next one, if it is known.
        lemmas: A form, its analysis and its lemma, joined by tabs.
        folds_quotes: False in older checkpoints, whose words keep their curly quotes.
    """

    words: Counter[str]
    analyses: Counter[str]
    labels: Counter[str]
    root_labels: Counter[str]
    swaps: bool
    next_word_label: str | None = None
    lemmas: Counter[str] = field(default_factory=Counter)
    folds_quotes: bool = True

    @classmethod
    def of(cls, vocabs: Mapping[str, Any]) -> "Lexicons":
        counts = {
            x: Counter(
                dict(zip(vocabs[x].split("\n"), vocabs[f"{x}/counts"].tolist(), strict=True))
            )
            for x in _COUNTED
            if x in vocabs
        }
        return cls(
            **counts,
            swaps=vocabs["transitions"] == "swap",
            next_word_label=vocabs.get("next_word_label"),
            folds_quotes="quotes" in vocabs,
        )

    def stored(self) -> dict[str, Any]:
        vocabs: dict[str, Any] = {"transitions": "swap" if self.swaps else "projective"}
        vocabs |= {"quotes": "straight"} if self.folds_quotes else {}
        for name in _COUNTED if self.lemmas else _COUNTED[:-1]:
            counts = getattr(self, name)
            entries = by_count(counts)
            vocabs[name] = "\n".join(entries)
            vocabs[f"{name}/counts"] = torch.tensor([counts[x] for x in entries], dtype=torch.int32)
        if self.next_word_label is not None:
            vocabs["next_word_label"] = self.next_word_label
        return vocabs

    def system(self) -> ArcStandard:
        """Return the transitions. A label is legal only on the kind of arc that it was seen on."""
        labels = by_count(self.labels)
        of_root = np.array([label in self.root_labels for label in labels])
        of_words = np.array([self.labels[label] > self.root_labels[label] for label in labels])
        return ArcStandard(of_root, of_words if of_words.any() else of_root, self.swaps)


_COUNTED = ("words", "analyses", "labels", "root_labels", "lemmas")
