"""The translator that learns from two monolingual corpora."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from typing import Any, NamedTuple

import numpy as np
import torch

from leyden.models.pbsmt.decoder import Search, Table, decode, in_pieces
from leyden.models.pbsmt.language import Language, pair_of_languages
from leyden.models.pbsmt.learning import TranslationTables, learn
from leyden.models.pbsmt.sentences import FIRST_WORD, UNKNOWN
from leyden.models.pbsmt.source_text import read
from leyden.models.pbsmt.vectors import word_vectors
from leyden.models.pbsmt.words import tokenise, with_initial_of
from leyden.models.pbsmt.writing import SPAN, Source
from leyden.tasks.nmt.spans import CopyRules

_SEARCH = Search(beam=6, margin=6.0)
_CHUNK_LINES = 20_000
_NEVER_TRANSLATED = CopyRules(frozenset({"address", "code", "figure"}), frozenset(), {})


class UnsupervisedTranslator:
    """Translates both ways between two languages, numbered 0 and 1."""

    def __init__(self, languages: Sequence[Language], tables: Sequence[Table]) -> None:
        self.languages, self._tables = languages, tables

    def state(self) -> dict[str, Any]:
        """Return it as tensors and strings, which a checkpoint can hold."""
        return {
            "languages": [language.state() for language in self.languages],
            "tables": [[torch.from_numpy(x) for x in astuple(table)] for table in self._tables],
        }

    @staticmethod
    def from_state(state: Mapping[str, Any]) -> "UnsupervisedTranslator":
        tables = [Table(*(x.cpu().numpy() for x in table)) for table in state["tables"]]
        return UnsupervisedTranslator([*map(Language.from_state, state["languages"])], tables)

    def translate(self, lines: Sequence[str], source: int) -> list[str]:
        """Return one cased, detokenised line for each raw line."""
        chunks = (lines[at : at + _CHUNK_LINES] for at in range(0, len(lines), _CHUNK_LINES))
        return [line for chunk in chunks for line in self._translated(chunk, source)]

    def _translated(self, lines: Sequence[str], source: int) -> list[str]:
        target = self.languages[1 - source]
        text, copies, spellings = read(lines, self.languages[source], target)
        pieces, owners = in_pieces(text)
        output, origins, _ = decode(pieces, copies, self._tables[source], target.model, _SEARCH)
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


class PhraseBasedTranslator(UnsupervisedTranslator):
    """One that has just been learnt, and so still has its lexicon."""

    def __init__(self, languages: Sequence[Language], learnt: TranslationTables) -> None:
        super().__init__(languages, learnt.tables)
        self._learnt = learnt

    @classmethod
    def learn(
        cls,
        first: Sequence[str],
        second: Sequence[str],
        rounds: int = 4,
        romanised: bool = False,
        dictionary: Sequence[tuple[str, str]] = (),
    ) -> "PhraseBasedTranslator":
        """Learn from raw lines of two languages. With no rounds, it only induces a lexicon."""
        languages = pair_of_languages(first, second, romanised, dictionary)
        return cls(languages, learn((first, second), languages, rounds))

    def vectors(self, dim: int) -> list[tuple[list[str], np.ndarray]]:
        """Return each language's common words, lowercased, and their unit float32 vectors."""
        common = [slice(FIRST_WORD, language.common) for language in self.languages]
        pairs = [self._learnt.word_pairs[side][common[side], common[1 - side]] for side in (0, 1)]
        vectors = word_vectors(self._learnt.lexicon.descriptions(), pairs, dim)
        return [
            (language.vocabulary.words[words], rows)
            for language, words, rows in zip(self.languages, common, vectors, strict=True)
        ]

    def lexicon(self, source: int) -> list[tuple[str, str, float]]:
        """Return each common word's best translation and its probability, commonest first."""
        language, target = self.languages[source], self.languages[1 - source]
        pairs = self._learnt.word_pairs[source][FIRST_WORD : language.common, FIRST_WORD:]
        shares = pairs.max(axis=1).toarray().ravel() / pairs.sum(axis=1)
        words = language.vocabulary.words[FIRST_WORD : language.common]
        return [
            (word, target.vocabulary.words[FIRST_WORD + best], min(float(share), 1.0))
            for word, best, share in zip(words, pairs.argmax(axis=1), shares, strict=True)
        ]


class OneWay(NamedTuple):
    """One direction of a stored translator, for a user's text and not for the network to learn."""

    both: UnsupervisedTranslator
    source: int

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "OneWay":
        return cls(UnsupervisedTranslator.from_state(state["both"]), state["source"])

    def translate(self, lines: Sequence[str]) -> list[tuple[str, float]]:
        """Return lines with their addresses and codes intact, and each sentence capitalised."""
        read = [Source.of(line, _NEVER_TRANSLATED) for line in lines]
        found = self.both.translate([each.hidden for each in read], self.source)
        return [(_finished(*pair), 0.0) for pair in zip(read, found, strict=True)]

    def fluency(self, lines: Sequence[str]) -> list[float]:
        """Return the log-probability of each of the target language's lines."""
        target = self.both.languages[1 - self.source]
        return target.model.score(target.vocabulary.encode(map(tokenise, lines))).tolist()


def _finished(source: Source, line: str) -> str:
    first = source.typed[0] if source.typed else ""
    line = "".join(with_initial_of(first, x) for x in re.split(r"(?<=[.!?] )", line))
    texts = (x for x, token in zip(source.typed, source.tokens, strict=True) if token == SPAN)
    return re.sub(SPAN, lambda _: next(texts), line)
