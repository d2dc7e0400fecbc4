"""Iterated back-translation: translate both corpora, align, and count better tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from leyden.models.pbsmt.alignment import align
from leyden.models.pbsmt.decoder import Search, Table, decode
from leyden.models.pbsmt.language import Language
from leyden.models.pbsmt.lexicon import Lexicon
from leyden.models.pbsmt.phrases import gather
from leyden.models.pbsmt.source_text import read
from leyden.models.pbsmt.tables import phrase_table, word_table

_SEARCH = Search(beam=3, margin=3.0)
_MAX_LENGTH = 60  # aligning a sentence costs its length squared
_MAX_CELLS = 6_000_000  # the sum of those squares; a larger corpus is sampled
_GUESS_WEIGHT = 1.5
_LENGTH_GAIN, _MAX_LENGTHENING = 6.0, 1.0


class TranslationTables(NamedTuple):
    """For each source language, a table and counts of word pairs."""

    tables: list[Table]
    word_pairs: list[sparse.csr_array]
    lexicon: Lexicon


def learn(
    corpora: Sequence[Sequence[str]], languages: Sequence[Language], rounds: int
) -> TranslationTables:
    """Induce a lexicon, and refine it and the tables for some rounds."""
    lexicon = Lexicon(languages)
    texts = [
        read((corpora[source][line] for line in _sample(language)), language, languages[1 - source])
        for source, language in enumerate(languages)
    ]
    shape = (len(languages[0].vocabulary), len(languages[1].vocabulary))
    # Every common word keeps its guesses, even if the sample lacks it.
    seen = [
        np.bincount(text.sentences.words, None, size).clip(min=1)
        for text, size in zip(texts, shape, strict=True)
    ]

    def guessed(source: int) -> sparse.csr_array:
        return sparse.csr_array(lexicon.guesses(source) * (_GUESS_WEIGHT * seen[source][:, None]))

    # Left alone, translations stay about as long as their sources.
    means = [side.sentences.lengths[side.sentences.lengths > 0].mean() for side in languages]
    longer = np.clip(
        _LENGTH_GAIN * np.log(means[1] / means[0]), -_MAX_LENGTHENING, _MAX_LENGTHENING
    )
    lengthen = (float(longer), -float(longer))

    word_pairs = [guessed(source) for source in (0, 1)]
    tables = [word_table(word_pairs[source], lengthen[source]) for source in (0, 1)]
    for _ in range(rounds if all(len(text.sentences) for text in texts) else 0):
        translated = []
        for text, table, target in zip(texts, tables, languages[::-1], strict=True):
            output = decode(text.sentences, text.copies, table, target.model, _SEARCH)
            translated.append(align(text.sentences, output.sentences))
        lexicon.revise(translated)
        both = gather([translated[0], translated[1].flipped()], shape)
        for source, evidence in enumerate((both, both.flipped())):
            guesses, genuine = guessed(source), translated[1 - source].flipped()
            tables[source] = phrase_table(evidence, guesses, genuine, lengthen[source])
            word_pairs[source] = evidence.links + guesses
    return TranslationTables(tables, word_pairs, lexicon)


def _sample(language: Language) -> np.ndarray:
    """Return evenly spaced lines that are few and short enough to align."""
    lengths = language.sentences.lengths
    lines = np.flatnonzero((lengths > 0) & (lengths <= _MAX_LENGTH))
    share = min(1, _MAX_CELLS / max(1, np.square(lengths[lines]).sum()))
    return lines[np.linspace(0, len(lines) - 1, int(share * len(lines))).round().astype(np.int64)]
