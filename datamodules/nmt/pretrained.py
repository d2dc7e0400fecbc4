"""Choosing where the first embeddings come from."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from leyden.datamodules.cache import cached
from leyden.datamodules.nmt import vectors
from leyden.datamodules.nmt.corpus import cache_name
from leyden.datamodules.nmt.streams import Streams
from leyden.datamodules.nmt.warm_start import WarmStart
from leyden.errors import require
from leyden.tasks.nmt.batches import SubwordVectors

log = logging.getLogger(__name__)
_ALL = "all"


class Pretrained:
    """`TranslationData` describes each argument."""

    def __init__(
        self, kind: str | None, paths: Mapping[str, Path], epochs: int, langs: Sequence[str]
    ) -> None:
        require(not (kind and paths), "Give --data.vectors or --data.vector_files, not both.")
        require(
            not paths or {*paths} in ({_ALL}, {*langs}),
            f"--data.vector_files needs one for each of {', '.join(langs)}, or one under {_ALL}.",
        )
        self.kind, self.paths, self.epochs = kind, paths, epochs

    def vectors(
        self, dim: int, langs: Sequence[str], streams: Streams, warm_start: WarmStart
    ) -> SubwordVectors | None:
        """Return the vectors for a table that serves some languages, or None if none are set."""
        sources, subwords = streams.sources, streams.subwords
        langs = [lang for lang in langs if lang in sources.plan.langs] or sources.plan.langs
        if self.paths:
            paths = (self.paths.get(lang) or self.paths[_ALL] for lang in langs)
            unique = [Path(path).expanduser() for path in dict.fromkeys(paths)]
            return vectors.from_files(unique, sources.splits.reader, subwords, dim)
        if self.kind == "induced":
            words = warm_start.word_vectors(dim)
            return vectors.from_words([words[lang] for lang in langs], subwords)
        return self._skip_gram(dim, streams) if self.kind else None

    def _skip_gram(self, dim: int, streams: Streams) -> SubwordVectors:
        def train(folder: Path) -> None:
            log.info("Training skip-gram vectors on the monolingual text, once.")
            texts = [streams.pairs(lang, lang) for lang in streams.sources.mono]
            np.savez(folder / "vectors.npz", *vectors.skip_gram(texts, dim, self.epochs))

        identities = [text.identity for text in streams.sources.mono.values()]
        settings = (streams.subwords.serialised, streams.size.max_length, dim, self.epochs)
        name = cache_name("skip-gram", identities, settings)
        with np.load(cached(name, train) / "vectors.npz") as saved:
            return SubwordVectors(*saved.values())
