"""What one pass over a treebank counts, and how a checkpoint holds it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from leyden.tasks.parser.transitions import ArcStandard

_DIGIT = re.compile(r"\d")


def normalised(form: str) -> str:
    """Return a word as it is counted and looked up: accents composed, and every digit a 9."""
    return _DIGIT.sub("9", unicodedata.normalize("NFC", form))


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
    """

    words: Counter[str]
    analyses: Counter[str]
    labels: Counter[str]
    root_labels: Counter[str]
    swaps: bool
    next_word_label: str | None = None

    @classmethod
    def of(cls, vocabs: Mapping[str, Any]) -> "Lexicons":
        words, analyses, labels, root_labels = (
            Counter(dict(zip(vocabs[x].split("\n"), vocabs[f"{x}/counts"].tolist(), strict=True)))
            for x in _COUNTED
        )
        swaps = vocabs["transitions"] == "swap"
        return cls(words, analyses, labels, root_labels, swaps, vocabs.get("next_word_label"))

    def stored(self) -> dict[str, Any]:
        vocabs: dict[str, Any] = {"transitions": "swap" if self.swaps else "projective"}
        for name in _COUNTED:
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


_COUNTED = ("words", "analyses", "labels", "root_labels")
