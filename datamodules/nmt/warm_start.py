"""The cross-lingual start: phrase-based translations and word vectors, made once and cached."""

import logging
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from leyden.datamodules.cache import cached
from leyden.datamodules.nmt.corpus import TextFile, cache_name
from leyden.datamodules.nmt.sources import NO_LINES, Sources, TrainingText
from leyden.datamodules.nmt.vectors import unit
from leyden.errors import require
from leyden.io import files
from leyden.io.tables import tab_separated
from leyden.io.text import TextReader
from leyden.tasks.nmt.batches import Direction
from leyden.tasks.nmt.subwords import normalise

log = logging.getLogger(__name__)
# Raise this when the phrase-based translator's output changes.
_VERSION = 1
_VECTOR_SIZE = 256


@dataclass(frozen=True)
class PBSMTSettings:
    """The phrase-based translator behind `terms.warm_start`, `vectors: induced` and `system`.

    Args:
        rounds: Times that it re-estimates its tables from its own translations.
        lines: The most lines of each language that it learns from and translates.
    """

    rounds: int = 4
    lines: int = 200_000

    def __post_init__(self) -> None:
        require(self.rounds >= 0, "--data.rough.rounds must not be negative.")
        require(self.lines >= 1, "--data.rough.lines must be at least 1.")


class WarmStart:
    """Learns from monolingual training lines alone, one pair of languages at a time."""

    def __init__(self, settings: PBSMTSettings, sources: Sources) -> None:
        self.settings, self.sources = settings, sources
        self._folders: dict[str, Path] = {}

    def sides(self, direction: Direction) -> list[TrainingText]:
        """Return phrase-based translations of the target language's lines, and those lines."""
        folder, names = self._folder(*direction), ("rough", "real")
        # The files are ours, whatever the encoding of the user's.
        reader = TextReader(max_line_length=1 << 30)
        return [
            TrainingText(lang, TextFile(folder / f"{name}.{lang}", reader), NO_LINES)
            for name, lang in zip(names, direction, strict=True)
        ]

    def word_vectors(self, dim: int) -> dict[str, tuple[list[str], np.ndarray]]:
        """Return every language's words, commonest first, and their vectors in one space."""
        first, *others = self.sources.plan.langs
        found: dict[str, tuple[list[str], np.ndarray]] = {}
        for lang in others:
            with np.load(self._folder(first, lang) / "vectors.npz") as saved:
                ours, theirs = (
                    (str(saved[f"words.{x}"]).split(" "), saved[x]) for x in (first, lang)
                )
            found.setdefault(first, ours)
            # Each pair has a space of its own, which the first language's words line up.
            left, _, right = np.linalg.svd(ours[1].T @ found[first][1])
            found[lang] = (theirs[0], theirs[1] @ left @ right)
        # Keep the main axes, and spread them evenly over the model's dimensions.
        _, _, axes = np.linalg.svd(np.concatenate([x for _, x in found.values()]), False)
        turn, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(dim, dim)))
        basis = axes[:dim].T @ turn[: len(axes)]
        return {lang: (words, unit(x @ basis)) for lang, (words, x) in found.items()}

    def _folder(self, *langs: str) -> Path:
        texts = [self.sources.mono[lang] for lang in sorted(langs)]
        identity = [text.identity for text in texts], astuple(self.settings), _VERSION
        name = cache_name("rough", *identity)
        if name not in self._folders:
            folder = self._folders[name] = cached(name, lambda new: self._learn(texts, new))
            log.info("The lexicon and the phrase-based translations are in %s.", folder)
        return self._folders[name]

    def _learn(self, texts: list[TrainingText], folder: Path) -> None:
        from leyden.models.pbsmt import PhraseBasedTranslator  # scipy is slow to import

        langs = [text.lang for text in texts]
        log.info("Learning a phrase-based translator for %s and %s, once.", *langs)
        real = [
            list(map(normalise, text.file.select(text.sample(self.settings.lines))))
            for text in texts
        ]
        translator = PhraseBasedTranslator.learn(real[0], real[1], self.settings.rounds)
        for side, (lang, other) in enumerate((langs, langs[::-1])):
            synthetic = translator.translate(real[side], side)
            entries = [
                f"{tab_separated(word)}\t{tab_separated(best)}\t{p:.3f}"
                for word, best, p in translator.lexicon(side)
            ]
            for name, lines in (
                (f"real.{lang}", real[side]),
                (f"rough.{other}", synthetic),
                (f"lexicon.{lang}-{other}.tsv", entries),
            ):
                files.write_text(folder / name, "".join(f"{line}\n" for line in lines))
        arrays: dict[str, Any] = {}
        for lang, (words, values) in zip(langs, translator.vectors(_VECTOR_SIZE), strict=True):
            arrays |= {f"words.{lang}": np.array(" ".join(words)), lang: values}
        np.savez(folder / "vectors.npz", **arrays)
