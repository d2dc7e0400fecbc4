"""Pretrained vectors for subwords: from files, from skip-gram, or from words' vectors."""

import logging
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from leyden.datamodules.nmt.batching import Bitext
from leyden.datamodules.word_vectors import read_word_vectors
from leyden.errors import UserError, require
from leyden.io.text import TextReader
from leyden.seeding import derive_seed
from leyden.tasks.nmt.batches import SubwordVectors
from leyden.tasks.nmt.subwords import Subwords

log = logging.getLogger(__name__)
# Keeps pieces of one word, such as its two cases, far enough apart to be told apart.
_OWN_SHARE = 0.3


def from_files(
    paths: Sequence[Path], reader: TextReader, subwords: Subwords, dim: int
) -> SubwordVectors:
    """Look each subword up as it is, then in lowercase. Files that both have it are averaged."""
    ids = range(subwords.byte_ids().stop, len(subwords))
    spellings = {index: _spellings(subwords.piece(index)) for index in ids}
    wanted = {spelling for each in spellings.values() for spelling in each}
    found: dict[int, list[np.ndarray]] = {}
    for path in paths:
        vectors, covered = read_word_vectors(path, reader, dim, wanted), 0
        for index, each in spellings.items():
            if known := [spelling for spelling in each if spelling in vectors]:
                found.setdefault(index, []).append(vectors[known[0]])
                covered += 1
        require(covered, f"{path} has a vector for none of the vocabulary's subwords.")
        log.info("%s covers %d of %d subwords; the rest stay random.", path, covered, len(ids))
    values = np.stack([np.mean(each, axis=0) for each in found.values()])
    return SubwordVectors(np.array(list(found)), values)


def _spellings(piece: str) -> list[str]:
    forms = [piece.replace(" ", "\u2581"), piece.lstrip(" ")]
    forms += [form.lower() for form in forms]
    return [*forms, *(unicodedata.normalize("NFD", form) for form in forms)]


def from_words(
    languages: Sequence[tuple[list[str], np.ndarray]], subwords: Subwords
) -> SubwordVectors:
    """Give each subword the mean vector of the words that it spells, commonest words first."""
    dim = languages[0][1].shape[1]
    totals, weights = np.zeros((len(subwords), dim)), np.zeros(len(subwords))
    for words, vectors in languages:
        frequencies = 1 / np.arange(1, len(words) + 1)  # Zipf's law
        for share, encoded in (
            (1.0, subwords.encode(words)),
            (0.1, subwords.encode([word.capitalize() for word in words])),
            # As after an apostrophe or a hyphen, where a word has no space before it.
            (0.1, [ids[2:] for ids in subwords.encode([f"a-{word}" for word in words])]),
        ):
            for ids, vector, frequency in zip(encoded, vectors, frequencies, strict=True):
                # A part of a word says less about it than the whole word does.
                weight = share * frequency / max(1, len(ids)) ** 2
                totals[ids] += weight * vector
                weights[ids] += weight
    used = np.flatnonzero(weights)
    means = totals[used] / weights[used, None]
    own = np.random.default_rng(derive_seed("subword vectors")).normal(size=means.shape)
    missing = np.sqrt(np.clip(1 - (means**2).sum(1, keepdims=True), _OWN_SHARE**2, None))
    return SubwordVectors(used, unit(means + missing * unit(own)))


def skip_gram(texts: Sequence[Bitext], dim: int, epochs: int) -> SubwordVectors:
    """Train one skip-gram model on the subwords of all languages, as UnsupervisedMT does."""
    try:
        from gensim.models import Word2Vec
    except ImportError:
        raise UserError(
            "--data.vectors skipgram needs gensim: pip install '.[skipgram]'."
        ) from None
    model = Word2Vec(
        _Shuffled(texts),
        vector_size=dim,
        sg=1,
        window=5,
        negative=10,
        min_count=1,
        epochs=epochs,
        seed=0,
        workers=1,  # more would make the result depend on their timing
    )
    return SubwordVectors(np.array(model.wv.index_to_key, dtype=np.int64), unit(model.wv.vectors))


class _Shuffled:
    """The sentences of every language, mixed, as often as gensim asks for them."""

    def __init__(self, texts: Sequence[Bitext]) -> None:
        self.texts = texts

    def __iter__(self) -> Iterator[list[str]]:
        owners = np.repeat(np.arange(len(self.texts)), [len(text.lines) for text in self.texts])
        lines = np.concatenate([text.lines for text in self.texts])
        for at in np.random.default_rng(derive_seed("skip-gram")).permutation(len(lines)):
            yield list(map(str, self.texts[owners[at]].corpora[1][lines[at]].tolist()))


def unit(rows: np.ndarray) -> np.ndarray:
    """Scale each row to length one."""
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)
