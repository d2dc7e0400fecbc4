"""The cross-lingual start: phrase-based translations and word vectors, made once and cached."""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from leyden.datamodules.cache import cached
from leyden.datamodules.nmt import dictionary, habits
from leyden.datamodules.nmt.corpus import TextFile, cache_name
from leyden.datamodules.nmt.sources import NO_LINES, Sources, TrainingText
from leyden.datamodules.nmt.vectors import unit
from leyden.errors import require
from leyden.io import files
from leyden.io.tables import tab_separated
from leyden.io.text import TextReader, require_file
from leyden.tasks.nmt.batches import Direction
from leyden.tasks.nmt.prospects import Corpus, Prospects
from leyden.tasks.nmt.subwords import normalise

log = logging.getLogger(__name__)
# Raise this when the phrase-based translator's output changes.
_VERSION = 2
_VECTOR_SIZE = 256
_LINES_TO_JUDGE = 50_000


@dataclass(frozen=True)
class PBSMTSettings:
    """The phrase-based translator behind `terms.warm_start`, `vectors: induced` and `system`.

    Args:
        rounds: Times that it re-estimates its tables from its own translations.
        lines: The most lines of each language that it learns from and translates.
        romanise: Compare the words of two scripts by their spellings in Latin letters.
    """

    rounds: int = 4
    lines: int = 200_000
    romanise: bool = True

    def __post_init__(self) -> None:
        require(self.rounds >= 0, "--data.rough.rounds must not be negative.")
        require(self.lines >= 1, "--data.rough.lines must be at least 1.")


class WarmStart:
    """Learns from monolingual training lines alone, one pair of languages at a time.

    Args:
        induces_vectors: The embeddings start from its lexicons.
        lexicon_file: The user's pairs of words.
    """

    def __init__(
        self,
        settings: PBSMTSettings,
        sources: Sources,
        induces_vectors: bool = False,
        lexicon_file: Path | None = None,
    ) -> None:
        self.settings, self.sources, self.lexicon_file = settings, sources, lexicon_file
        self._folders: dict[str, Path] = {}
        first, *others = sources.plan.langs
        ways = [*sources.plan.warm_start, *((first, x) for x in others if induces_vectors)]
        self.pairs = sorted({(min(way), max(way)) for way in ways})

    def states(self) -> Iterator[tuple[Direction, dict[str, Any]]]:
        """Yield each direction's translator, as a checkpoint holds it."""
        for pair in self.pairs:
            both = torch.load(self._folder(*pair) / "translator.pt", weights_only=True)
            for source, langs in enumerate((pair, pair[::-1])):
                yield Direction(*langs), {"both": both, "source": source}

    def prospects(self) -> list[Prospects]:
        """Judge each pair of texts, which takes far less time than learning from them."""
        found = []
        for pair in self.pairs:
            folder = cached(self._name("prospects", pair, rounds=0), partial(self._judge, pair))
            corpora, agreement = json.loads((folder / "prospects.json").read_bytes())
            found.append(Prospects([Corpus(*each) for each in corpora], agreement))
        return found

    def checksums(self) -> dict[str, str]:
        if self.lexicon_file is None:
            return {}
        require_file(self.lexicon_file)
        return {"lexicon": files.sha256(self.lexicon_file)}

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
        pair = sorted(langs)
        if (name := self._name("rough", pair, self.settings.rounds)) not in self._folders:
            folder = self._folders[name] = cached(name, partial(self._learn, pair))
            log.info("The lexicon and the phrase-based translations are in %s.", folder)
        return self._folders[name]

    def _name(self, kind: str, langs: Sequence[str], rounds: int) -> str:
        texts = [self.sources.mono[lang].identity for lang in langs]
        lexicon = [*self.checksums().values(), self.sources.splits.reader.encoding]
        settings = astuple(replace(self.settings, rounds=rounds))
        return cache_name(kind, texts, settings, _VERSION, lexicon)

    def _read(
        self, langs: Sequence[str], most: int
    ) -> tuple[list[list[str]], bool, list[tuple[str, str]]]:
        """Return both texts' lines, whether they are to be romanised, and the user's word pairs."""
        from leyden.models.pbsmt import tokenise

        texts = (self.sources.mono[lang] for lang in langs)
        real = [list(map(normalise, x.file.select(x.sample(most)))) for x in texts]
        characters = [Counter("".join(lines[:_LINES_TO_JUDGE])) for lines in real]
        romanised = self.settings.romanise and not habits.share_a_script(characters)
        if self.lexicon_file is None:
            return real, romanised, []
        words = [{x for line in lines for x in tokenise(line.lower())} for lines in real]
        pairs = dictionary.read(self.lexicon_file, self.sources.splits.reader, langs, words)
        return real, romanised, pairs

    def _judge(self, langs: Sequence[str], folder: Path) -> None:
        from leyden.models.pbsmt import pair_of_languages, signs  # scipy is slow to import

        real, romanised, pairs = self._read(langs, min(self.settings.lines, _LINES_TO_JUDGE))
        agreement, orders = signs(real, pair_of_languages(real[0], real[1], romanised, pairs))
        corpora = []
        for lang, lines, order in zip(langs, real, orders, strict=True):
            lengths = [len(line.split()) for line in lines if line]
            corpora.append(Corpus(lang, len(lengths), float(np.mean(lengths)), order))
        (folder / "prospects.json").write_text(json.dumps(Prospects(corpora, agreement)))

    def _learn(self, langs: Sequence[str], folder: Path) -> None:
        from leyden.models.pbsmt import PhraseBasedTranslator

        log.info("Learning a phrase-based translator for %s and %s, once.", *langs)
        real, romanised, pairs = self._read(langs, self.settings.lines)
        if romanised:
            log.info("The scripts differ, so words are compared in Latin letters.")
        if pairs:
            log.info("%s gives %s pairs of words.", self.lexicon_file, f"{len(pairs):,}")
        rounds = self.settings.rounds
        translator = PhraseBasedTranslator.learn(real[0], real[1], rounds, romanised, pairs)
        torch.save(translator.state(), folder / "translator.pt")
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
