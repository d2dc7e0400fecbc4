"""What is learnt from one language's corpus alone."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from anyascii import anyascii

from leyden.errors import require
from leyden.models.pbsmt.ngrams import NgramModel
from leyden.models.pbsmt.sentences import FIRST_WORD
from leyden.models.pbsmt.words import Vocabulary, tokenise

_MAX_COMMON = 5000  # the lexicon compares every pair of common words
_MIN_COMMON = 100


class Language:
    """A corpus, its words and its language model.

    Attributes:
        common: Words with lower ids are seen often enough to be matched by their contexts.
        romanised: Its words are compared with the other language's in Latin letters.
        dictionary: The user's translations of some words, in lowercase.
    """

    def __init__(
        self,
        lines: Sequence[str],
        romanised: bool = False,
        dictionary: Mapping[str, list[str]] | None = None,
    ) -> None:
        self.romanised, self.dictionary = romanised, dict(dictionary or {})
        self.vocabulary = Vocabulary(lines)
        self.sentences = self.vocabulary.encode(map(tokenise, lines))
        self._stored_model: list[np.ndarray] = []

    @cached_property
    def model(self) -> NgramModel:
        if self._stored_model:
            return NgramModel.from_arrays(self._stored_model, len(self.vocabulary))
        return NgramModel(self.sentences, len(self.vocabulary))

    @cached_property
    def common(self) -> int:
        repeated = int((self.vocabulary.counts >= 2).sum())
        common = FIRST_WORD + int(np.clip(repeated, _MIN_COMMON, _MAX_COMMON))
        return min(common, len(self.vocabulary))

    @cached_property
    def spellings(self) -> list[str]:
        """Each word as it is compared with the other language's."""
        return list(map(self.spelling, self.vocabulary.words))

    def spelling(self, word: str) -> str:
        return anyascii(word).lower() if self.romanised else word

    @cached_property
    def is_latin(self) -> bool:
        letters = "".join(self.vocabulary.words[: self.common])
        return 2 * sum(map(str.isascii, letters)) > len(letters)

    def state(self) -> dict[str, Any]:
        """Return what translating needs, which the corpus is not."""
        words = [self.vocabulary.state(), self.romanised, self.dictionary]
        model = [torch.from_numpy(x) for x in self.model.arrays()]
        return {"words": json.dumps(words, ensure_ascii=False), "model": model}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Language":
        vocabulary, romanised, dictionary = json.loads(state["words"])
        found = cls([], romanised, dictionary)
        found.vocabulary = Vocabulary.from_state(vocabulary)
        found._stored_model = [x.cpu().numpy() for x in state["model"]]
        return found


def pair_of_languages(
    first: Sequence[str],
    second: Sequence[str],
    romanised: bool = False,
    dictionary: Sequence[tuple[str, str]] = (),
) -> list[Language]:
    """Read two corpora, given any pairs of their words that are known to be translations."""
    languages = []
    for side, (name, lines) in enumerate((("first", first), ("second", second))):
        require(
            any(map(tokenise, lines)),
            f"The {name} language's text is empty, so no translation can be learnt from it.",
        )
        listed: dict[str, list[str]] = {}
        for pair in dict.fromkeys(dictionary):
            listed.setdefault(pair[side], []).append(pair[1 - side])
        languages.append(Language(lines, romanised, listed))
    return languages


def listed_pairs(source: Language, target: Language) -> tuple[np.ndarray, np.ndarray]:
    """Return the ids of the dictionary's pairs whose words both stand in the corpora."""
    ours, theirs = source.vocabulary.ids, target.vocabulary.ids
    pairs = [
        (ours[word], theirs[other])
        for word, others in source.dictionary.items()
        for other in others
        if word in ours and other in theirs
    ]
    rows, columns = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return rows, columns


def listed_ranks(first: Language, second: Language) -> tuple[np.ndarray, np.ndarray]:
    """Return those of them that are common, counted from FIRST_WORD."""
    rows, columns = listed_pairs(first, second)
    kept = (rows < first.common) & (columns < second.common)
    return rows[kept] - FIRST_WORD, columns[kept] - FIRST_WORD
