"""The translator that learns from two monolingual corpora."""

from collections.abc import Sequence

import numpy as np

from leyden.errors import require
from leyden.models.pbsmt.decoder import Search, decode, in_pieces
from leyden.models.pbsmt.language import Language
from leyden.models.pbsmt.learning import TranslationTables, learn
from leyden.models.pbsmt.sentences import FIRST_WORD, UNKNOWN
from leyden.models.pbsmt.source_text import read
from leyden.models.pbsmt.vectors import word_vectors
from leyden.models.pbsmt.words import tokenise, with_initial_of

_SEARCH = Search(beam=6, margin=6.0)
_CHUNK_LINES = 20_000


class PhraseBasedTranslator:
    """Translates both ways between two languages, numbered 0 and 1."""

    def __init__(self, languages: Sequence[Language], learnt: TranslationTables) -> None:
        self._languages, self._learnt = languages, learnt

    @classmethod
    def learn(
        cls, first: Sequence[str], second: Sequence[str], rounds: int = 4
    ) -> "PhraseBasedTranslator":
        """Learn from raw lines of two languages. With no rounds, it only induces a lexicon."""
        for name, lines in (("first", first), ("second", second)):
            require(
                any(map(tokenise, lines)),
                f"The {name} language's text is empty, so no translation can be learnt from it.",
            )
        languages = [Language(first), Language(second)]
        return cls(languages, learn((first, second), languages, rounds))

    def translate(self, lines: Sequence[str], source: int) -> list[str]:
        """Return one cased, detokenised line for each raw line."""
        chunks = (lines[at : at + _CHUNK_LINES] for at in range(0, len(lines), _CHUNK_LINES))
        return [line for chunk in chunks for line in self._translated(chunk, source)]

    def _translated(self, lines: Sequence[str], source: int) -> list[str]:
        target = self._languages[1 - source]
        text, copies, spellings = read(lines, self._languages[source], target)
        pieces, owners = in_pieces(text)
        output, origins, _ = decode(
            pieces, copies, self._learnt.tables[source], target.model, _SEARCH
        )
        spelt = (origins >= 0) & (text.words[origins] == UNKNOWN)
        tokens: list[list[str]] = [[] for _ in lines]
        for line, word, origin in zip(
            owners[output.owners].tolist(),
            output.words.tolist(),
            np.where(spelt, origins, -1).tolist(),
            strict=True,
        ):
            tokens[line].append(spellings[origin] if origin >= 0 else target.vocabulary.cased[word])
        # A line whose every word was deleted is copied, so that only blank lines come out blank.
        return [
            with_initial_of(line, target.vocabulary.detokenise(words or tokenise(line)))
            for line, words in zip(lines, tokens, strict=True)
        ]

    def vectors(self, dim: int) -> list[tuple[list[str], np.ndarray]]:
        """Return each language's common words, lowercased, and their unit float32 vectors."""
        common = [slice(FIRST_WORD, language.common) for language in self._languages]
        pairs = [self._learnt.word_pairs[side][common[side], common[1 - side]] for side in (0, 1)]
        vectors = word_vectors(self._learnt.lexicon.descriptions(), pairs, dim)
        return [
            (language.vocabulary.words[words], rows)
            for language, words, rows in zip(self._languages, common, vectors, strict=True)
        ]

    def lexicon(self, source: int) -> list[tuple[str, str, float]]:
        """Return each common word's best translation and its probability, commonest first."""
        language, target = self._languages[source], self._languages[1 - source]
        pairs = self._learnt.word_pairs[source][FIRST_WORD : language.common, FIRST_WORD:]
        shares = pairs.max(axis=1).toarray().ravel() / pairs.sum(axis=1)
        words = language.vocabulary.words[FIRST_WORD : language.common]
        return [
            (word, target.vocabulary.words[FIRST_WORD + best], min(float(share), 1.0))
            for word, best, share in zip(words, pairs.argmax(axis=1), shares, strict=True)
        ]
