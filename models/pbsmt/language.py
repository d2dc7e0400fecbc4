"""What is learnt from one language's corpus alone."""

from collections.abc import Sequence

import numpy as np

from leyden.models.pbsmt.ngrams import NgramModel
from leyden.models.pbsmt.sentences import FIRST_WORD
from leyden.models.pbsmt.words import Vocabulary, tokenise

_MAX_COMMON = 5000  # the lexicon compares every pair of common words
_MIN_COMMON = 100


class Language:
    """A corpus, its words and its language model.

    Attributes:
        common: Words with lower ids are seen often enough to be matched by their contexts.
    """

    def __init__(self, lines: Sequence[str]) -> None:
        self.vocabulary = vocabulary = Vocabulary(lines)
        self.sentences = vocabulary.encode(map(tokenise, lines))
        self.model = NgramModel(self.sentences, len(vocabulary))
        repeated = int((vocabulary.counts >= 2).sum())
        common = FIRST_WORD + int(np.clip(repeated, _MIN_COMMON, _MAX_COMMON))
        self.common = min(common, len(vocabulary))
