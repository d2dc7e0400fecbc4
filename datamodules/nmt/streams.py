"""A stream of batches for each loss term and direction."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from leyden.datamodules.nmt import findings
from leyden.datamodules.nmt.batching import (
    BackTranslationStream,
    BatchSize,
    Bitext,
    Repeated,
    Stream,
)
from leyden.datamodules.nmt.corpus import Corpus, TextFile
from leyden.datamodules.nmt.sources import Sources, TrainingText
from leyden.errors import require
from leyden.tasks.nmt.batches import Direction, Route
from leyden.tasks.nmt.protection import copying_of
from leyden.tasks.nmt.subwords import Subwords

Sides = list[TrainingText]
_KINDS = {
    "train": "training pairs",
    "mono": "monolingual lines",
    "back": "back-parallel pairs",
    "rough": "pairs from the phrase-based translator",
}


class Streams:
    """Encodes each file once, however many terms read it."""

    def __init__(
        self,
        sources: Sources,
        subwords: Subwords,
        vocabs: Mapping[str, str],
        size: BatchSize,
        pbsmt_sides: Callable[[Direction], Sides],
        clean_pairs: bool,
    ) -> None:
        self.sources, self.subwords, self.size, self.pbsmt_sides = (
            sources,
            subwords,
            size,
            pbsmt_sides,
        )
        self.vocabs, self.clean_pairs = vocabs, clean_pairs
        self._corpora: dict[TextFile, Corpus] = {}
        # Each text that is trained on, by its kind and its direction.
        self.bitexts: dict[tuple[str, Direction], Bitext] = {}
        sources.require_named_files_used()
        sources.require_different_sides()
        self.by_term = self._by_term()

    def sizes(self) -> Iterator[str]:
        """Describe each text that is trained on."""
        for (kind, direction), bitext in self.bitexts.items():
            dropped = findings.dropped(bitext, self.size.max_length)
            size = f"{direction.label}: {len(bitext.lines):,} {_KINDS[kind]}"
            yield f"{size}; dropped {dropped}." if dropped else f"{size}."

    def _by_term(self) -> dict[str, list[Stream]]:
        """Return the terms that have batches, in the order in which a step trains them."""
        sources, plan, terms = self.sources, self.sources.plan, self.sources.plan.terms

        def repeated(times: int) -> list[Stream]:
            turns = [(turn, lang) for turn in range(times) for lang in plan.langs]
            return [Repeated(self.pairs(lang, lang), turn, times) for turn, lang in turns]

        def on_the_fly(routes: list[Route]) -> list[Stream]:
            return [
                BackTranslationStream(r, self.pairs(r.source, r.target), terms.generate_ahead)
                for r in routes
            ]

        every: dict[str, list[Stream]] = {
            "discriminator": repeated(terms.discriminator),
            "language_model": repeated(terms.language_model),
            "parallel": [self.pairs(*direction) for direction in sources.parallel],
            "back_parallel": [self._bitext("back", x) for x in sources.back_parallel.values()],
            "warm_start": [self._bitext("rough", self.pbsmt_sides(d)) for d in plan.warm_start],
            "denoising": [self.pairs(lang, lang) for lang in plan.denoising],
            "back_translation": on_the_fly(plan.back_translation),
            "autoencoding": on_the_fly(plan.autoencoding),
        }
        return {term: streams for term, streams in every.items() if streams}

    def _corpus(self, file: TextFile) -> Corpus:
        if file not in self._corpora:
            self._corpora[file] = Corpus(file, self.subwords)
        return self._corpora[file]

    def pairs(self, source: str, target: str) -> Bitext:
        """Return a direction's parallel text, or a language's monolingual text as both sides."""
        if source == target:
            return self._bitext("mono", [self.sources.mono[source]] * 2)
        return self._bitext("train", [self.sources.train[source], self.sources.train[target]])

    def _filters(
        self, corpora: tuple[Corpus, Corpus]
    ) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
        from leyden.datamodules.nmt import cleaning  # scipy is slow to import

        opens_word = np.array(self.subwords.word_starts())
        return {
            "copied": partial(cleaning.copies, corpora, opens_word=opens_word),
            "misaligned": partial(cleaning.misaligned, corpora, vocab_size=len(opens_word)),
        }

    def _bitext(self, kind: str, sides: Sides) -> Bitext:
        source, target = sides
        direction = Direction(source.lang, target.lang)
        if (kind, direction) not in self.bitexts:
            corpora = self._corpus(source.file), self._corpus(target.file)
            bitext = self.bitexts[kind, direction] = Bitext(
                direction,
                corpora,
                (self.subwords.start(source.lang), self.subwords.start(target.lang)),
                target.held_out,
                *self.size,
                copying_of(self.vocabs, self.subwords, direction),
                self._filters(corpora) if self.clean_pairs and kind == "train" else None,
            )
            paths = list(dict.fromkeys(str(side.file.path) for side in sides))
            require(
                len(bitext),
                f"{' and '.join(paths)} leave{'s' * (len(paths) == 1)} nothing to train on: "
                f"{findings.dropped(bitext, self.size.max_length)}.",
            )
        return self.bitexts[kind, direction]
