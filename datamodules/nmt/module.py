"""The translation task's data."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from leyden import settings
from leyden.datamodules.base import DataModule, EvaluationSet, Split
from leyden.datamodules.nmt import findings, scoring
from leyden.datamodules.nmt.batching import BatchSize, Bitext, TermBatches
from leyden.datamodules.nmt.corpus import TextFile
from leyden.datamodules.nmt.datasets import Dataset, needs_download
from leyden.datamodules.nmt.languages import choose, parse_columns, parse_directions, parse_langs
from leyden.datamodules.nmt.pretrained import Pretrained
from leyden.datamodules.nmt.sources import Sources, require_different
from leyden.datamodules.nmt.splits import Splits
from leyden.datamodules.nmt.streams import Streams
from leyden.datamodules.nmt.terms import Plan, Terms
from leyden.datamodules.nmt.vocabulary import Vocabulary
from leyden.datamodules.nmt.warm_start import PBSMTSettings, WarmStart
from leyden.errors import UserError, require
from leyden.io.notes import tell
from leyden.protocols import Findings
from leyden.tasks.nmt import marks
from leyden.tasks.nmt.batches import Direction, ParallelText, Route, SubwordVectors
from leyden.tasks.nmt.prospects import Prospects
from leyden.tasks.nmt.subwords import Algorithm, Subwords

log = logging.getLogger(__name__)


class TranslationData(DataModule):
    """Raw text, one sentence a line: parallel train.L, val.L and test.L, and monolingual mono.L.

    A parallel split may instead be one TSV, CSV, JSON, JSON Lines or TMX file, such as train.tsv.
    `root` may be such a file of training pairs.

    Args:
        langs: Two or more language codes, which are also the files' endings or columns' names.
        directions: What to score and, by default, to train on parallel text: all, from_first (the
            first language into each of the others), or a list such as [en-fr].
        terms: Which batches make up a training step.
        routes: Round trips such as en-fr-en and pivots such as en-de-fr to score: all, none or a
            list. auto is those of `terms.back_translation`.
        dataset: A named data set, unless `root` or named files replace its training text.
        train_files: A file per language, in place of train.L.
        val_files: A file per language, in place of val.L.
        test_files: A file per language, in place of test.L.
        mono_files: A file per language, in place of mono.L.
        back_source_files: A file per direction, in place of the synthetic back.en-fr.en.
        back_target_files: A file per direction, in place of the real back.en-fr.fr.
        columns: In a file of pairs, each language's column, by name or, with no header, by number.
        undo_marks: Take subword marks such as @@, and escapes such as &apos;, out of files that
            have been prepared with them.
        max_lines: Read only this many first lines of the train, mono or back files.
        vocab_size: The most subwords to learn, over all languages.
        vocab_algorithm: SentencePiece's algorithm.
        vocab_lines: The most lines of each training file to learn subwords from.
        vocab_from: Take the subwords from this checkpoint instead.
        protect: Carry numbers, addresses and names over unchanged, where the training text does.
        copy_length: In place of that, copy numbers, names and every word of this many subwords or
            more, whatever the training text does.
        clean_pairs: Drop the training pairs that are copies or are misaligned, and count them.
        mask_min_count: Generate only subwords seen this often in the target language.
        mask_files: For a language, `word count` lines to count in place of its training text.
        vectors: Start embeddings from the induced lexicon, or from joint skip-gram vectors.
        vector_files: Start them from word2vec text files: one per language, or one under `all`.
        skipgram_epochs: Passes of skip-gram training.
        rough: The phrase-based translator (PBSMT) of the warm start.
        lexicon_file: A small dictionary for that translator: a word and its translation a line.
        batch_tokens: The size of a batch for one direction on one rank, padding included.
        batch_sentences: A fixed number of sentences, in place of `batch_tokens`.
        eval_batch_size: Lines that are scored at a time.
        max_length: Training pairs with a side of more subwords are dropped, and counted.
    """

    def __init__(
        self,
        *,
        langs: list[str] | str = "en,fr",
        directions: list[str] | str = "all",
        terms: Terms = Terms(),
        routes: list[str] | str | None = "auto",
        dataset: Dataset | None = None,
        train_files: dict[str, Path] | None = None,
        val_files: dict[str, Path] | None = None,
        test_files: dict[str, Path] | None = None,
        mono_files: dict[str, Path] | None = None,
        back_source_files: dict[str, Path] | None = None,
        back_target_files: dict[str, Path] | None = None,
        columns: list[str | int] | str | None = None,
        undo_marks: bool = True,
        max_lines: dict[str, int] | None = None,
        vocab_size: int = 8000,
        vocab_algorithm: Algorithm = "bpe",
        vocab_lines: int = 500_000,
        vocab_from: Path | None = None,
        protect: bool = True,
        copy_length: int | None = None,
        clean_pairs: bool = False,
        mask_min_count: int | None = None,
        mask_files: dict[str, Path] | None = None,
        vectors: Literal["induced", "skipgram"] | None = None,
        vector_files: dict[str, Path] | None = None,
        skipgram_epochs: int = 10,
        rough: PBSMTSettings = PBSMTSettings(),
        lexicon_file: Path | None = None,
        batch_tokens: int = 2000,
        batch_sentences: int | None = None,
        eval_batch_size: int = 128,
        max_length: int = 175,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.langs = parse_langs(langs)
        self.directions = parse_directions(directions, self.langs)
        self.vocab_size, self.vocab_algorithm = vocab_size, vocab_algorithm
        self.vocab_lines, self.batch_tokens, self.max_length = vocab_lines, batch_tokens, max_length
        self.vocab_from, self.batch_sentences = vocab_from, batch_sentences
        require(eval_batch_size >= 1, "--data.eval_batch_size must be at least 1.")
        self.eval_batch_size = eval_batch_size
        self.mask_min_count, self.mask_files = mask_min_count, mask_files or {}
        self.copy_length, self.clean_pairs = copy_length, clean_pairs
        self.protect = protect and copy_length is None
        require(copy_length is None or copy_length >= 2, "--data.copy_length must be at least 2.")
        sizes = ("vocab_size", "vocab_lines", "batch_tokens", "max_length", "batch_sentences")
        counts = {name: getattr(self, name) for name in (*sizes, "mask_min_count")}
        counts |= {f"max_lines.{kind}": count for kind, count in (max_lines or {}).items()}
        for name, count in (counts | {"skipgram_epochs": skipgram_epochs}).items():
            require(count is None or count >= 1, f"--data.{name} must be at least 1.")
        named = {"train": train_files, "val": val_files, "test": test_files, "mono": mono_files}
        back = {"back_source": back_source_files, "back_target": back_target_files}
        for split, paths in (named | {"mask": mask_files}).items():
            for lang in paths or ():
                require(lang in self.langs, f"--data.{split}_files: {lang} is not in --data.langs.")
        for side, paths in back.items():
            pairs = parse_directions("all", self.langs)
            choose(list(paths or ()), pairs, pairs, f"--data.{side}_files")
        choose(list(max_lines or ()), ("train", "mono", "back"), (), "--data.max_lines")

        terms = settings.group(Terms, terms)
        self.plan = plan = Plan(terms, self.langs, self.directions, vectors is not None)
        every = plan.round_trips + plan.pivots
        auto = routes == "auto"
        self.routes = (
            plan.back_translation if auto else choose(routes, every, every, "--data.routes")
        )
        used = [lang for lang in self.langs if any(lang in pair for pair in self.directions)]
        self.splits = Splits(
            used,
            dataset,
            self.root,
            named | back,
            self.reader,
            max_lines,
            self.langs,
            parse_columns(columns, self.langs),
            undo_marks,
        )
        self._round_trips = {route.source for route in self.routes if route.source == route.target}
        self.sources = Sources(
            plan, self.splits, self.directions, self.held_out, self.group_held_out
        )
        self._score_notes: dict[str, dict[str, str]] = {}
        self.warm_start = WarmStart(
            settings.group(PBSMTSettings, rough),
            self.sources,
            vectors == "induced",
            lexicon_file and Path(lexicon_file).expanduser(),
        )
        self.pretrained = Pretrained(vectors, vector_files or {}, skipgram_epochs, self.langs)

    def learn_vocabs(self) -> dict[str, Any]:
        vocabulary = Vocabulary(self.sources, self.vocab_lines)
        if self.vocab_from is None:
            subwords = vocabulary.learn(self.vocab_size, self.vocab_algorithm)
        else:
            subwords = vocabulary.of_checkpoint(Path(self.vocab_from).expanduser())
        return {
            "subwords": subwords.serialised,
            **vocabulary.masks(subwords, self.mask_min_count, self.mask_files),
            **vocabulary.copying(self.copy_length),
            **vocabulary.habits(subwords, self.protect),
            **vocabulary.marks(),
        }

    def grown_vocabs(self, vocabs: dict[str, Any]) -> dict[str, Any]:
        return Vocabulary(self.sources, self.vocab_lines).grown(vocabs, self.protect)

    @cached_property
    def subwords(self) -> Subwords:
        subwords = Subwords(self.vocabs["subwords"])
        for lang in {*self.splits.langs, *self.plan.named_langs}:
            require(
                lang in subwords.langs,
                f"--data.langs: the checkpoint's vocabulary has {', '.join(subwords.langs)}, not "
                f"{lang}. Use those codes, or add the language with `fit --init_from`.",
            )
        return subwords

    @property
    def held_out_lines(self) -> np.ndarray:
        """The parallel training lines that stand in for a missing validation split."""
        return self.sources.held_out_pairs

    @cached_property
    def streams(self) -> Streams:
        require(
            self.warm_start.pairs or not self.warm_start.lexicon_file,
            "--data.lexicon_file is read only for --data.terms.warm_start or --data.vectors "
            "induced. With parallel text, add its pairs to that text.",
        )
        tell(map(str, self.prospects()))  # before the long work that it may spare
        size = BatchSize(self.max_length, self.batch_tokens, self.batch_sentences)
        sides = self.warm_start.sides
        return Streams(self.sources, self.subwords, self.vocabs, size, sides, self.clean_pairs)

    @property
    def bitexts(self) -> list[Bitext]:
        """The parallel training pairs of each direction."""
        return [each for (kind, _), each in self.streams.bitexts.items() if kind == "train"]

    def term_names(self) -> list[str]:
        return list(self.streams.by_term)

    def parallel_texts(self) -> Iterator[ParallelText]:
        most, sources = self.warm_start.settings.lines, self.sources
        for bitext in (x for x in self.bitexts if x.direction in self.directions):
            lines = bitext.lines[:: (len(bitext.lines) - 1) // most + 1]
            source, target = (sources.train[lang].file.select(lines) for lang in bitext.direction)
            mono = sources.mono.get(bitext.direction.target)
            has_more = mono is not None and self.splits.mono(mono.lang)
            more = mono.file.select(mono.sample(most)) if mono and has_more else []
            yield ParallelText(bitext.direction, source, target, more)

    def starts(self) -> Iterator[tuple[Direction, dict[str, Any]]]:
        """A run on pairs, such as a fine-tuning, has no use for the one behind its vectors."""
        if self.plan.warm_start or not self._has_pairs:
            yield from self.warm_start.states()

    def prospects(self) -> list[Prospects]:
        """Judge the monolingual texts, if the run has no pairs to learn from."""
        if self._has_pairs or not self.warm_start.pairs:
            return []
        self.sources.require_different_sides()
        return self.warm_start.prospects()

    def failure(self) -> str | None:
        return next(filter(None, (each.failure() for each in self.prospects())), None)

    def subword_vectors(self, dim: int, langs: Sequence[str]) -> SubwordVectors | None:
        return self.pretrained.vectors(dim, langs, self.streams, self.warm_start)

    def texts(self, split: Split) -> dict[str, list[str]]:
        """Return a split's untouched parallel lines, by language."""
        if split == "val" and len(self.held_out_lines):
            train = self.sources.train
            return {lang: text.file.select(text.held_out) for lang, text in train.items()}
        optional = split == "val" and self.plan.mono_langs
        found = self.splits.find(split) if optional else self.splits.required(split)
        for source, target in self.directions if found else ():
            require_different(found[source], found[target])
        return {lang: list(file.lines()) for lang, file in found.items()}

    def setup(self, stage: str) -> None:
        generated = str(self.splits.dataset).startswith("sample")
        if generated and stage != "predict":
            log.info(
                "The data is generated from a small grammar, so its scores are not a benchmark."
            )
        elif stage != "predict":
            scored = "test" if stage == "test" else "val"
            named: dict[str, list[TextFile]] = {}
            for role, text in self.sources.by_role().items() if stage == "fit" else ():
                named.setdefault(role.partition(".")[0], []).append(text.file)
            for split, each in (named | {scored: [*self.splits.find(scored).values()]}).items():
                if each:
                    log.info("%s: %s", split, ", ".join(map(str, each)))
        if stage == "fit":
            for line in self.streams.sizes():
                log.info("%s", line)
            tell([*self.sources.notes(), *self._text_notes("val")])
        elif stage != "predict":
            tell(
                findings.file_notes(self.splits.find("test" if stage == "test" else "val").values())
            )

    def train_batches(self, seed: int) -> TermBatches:
        return TermBatches(self.streams.by_term, seed, self._place()[1])

    def evaluation_sets(self, split: Split) -> list[EvaluationSet]:
        _ = self.subwords  # refuses a language that the model lacks
        ways: list[Direction | Route] = [*self.directions, *self.routes]
        monolingual = self.sources.round_trip_lines(self._round_trips) if split == "val" else {}
        sets = scoring.evaluation_sets(ways, self.texts(split), monolingual, self.eval_batch_size)
        require(
            sets,
            f"There is nothing to score on {split} data. Add {split}.L for each language, or score "
            "round trips with --data.routes all.",
        )
        return sets

    def score_notes(self, split: str) -> dict[str, str]:
        """Say what makes a split's scores look better than they are."""
        if split not in self._score_notes:
            notes = self._score_notes[split] = {}
            texts = self.texts("test" if split == "test" else "val")
            if tokenised := [lang for lang, lines in texts.items() if marks.is_tokenised(lines)]:
                notes["tokenised"] = (
                    f"the {' and '.join(tokenised)} text is already tokenised, so these scores "
                    "cannot be compared with those on raw text"
                )
            with suppress(UserError):  # a checkpoint can be scored without its training files
                at_hand = texts and not needs_download(self.splits.dataset, self.langs)
                if at_hand and (overlap := findings.overlap(texts, self.sources)):
                    notes["overlap"] = overlap
        return self._score_notes[split]

    def checksums(self) -> dict[str, str]:
        sums = {role: text.file.checksum for role, text in self.sources.by_role().items()}
        for split in ("val", "test"):
            sums |= {f"{split}.{lang}": x.checksum for lang, x in self.splits.find(split).items()}
        return sums | self.warm_start.checksums()

    def check(self) -> Findings:
        found, trained = Findings(), self.streams.bitexts
        for (kind, _), bitext in trained.items():
            findings.add_training(found, kind, bitext, self.subwords, self.max_length)
        real = [each for (kind, _), each in trained.items() if kind in ("train", "mono")]
        scored = [
            ("val", Direction(x, x), {x: y})
            for x, y in self.sources.round_trip_lines(self._round_trips).items()
        ]
        split: Split
        for split in ("val", "test") if self.splits.find("test") else ("val",):
            texts = self.texts(split)
            scored += [(split, way, texts) for way in self.directions if {*way} <= {*texts}]
        for name, direction, texts in scored:
            findings.add_scored(found, name, direction, texts, real, self.sources, self.subwords)
        found.problems += [*self.sources.notes(), *self._text_notes("val", "test")]
        found.problems += map(str, self.prospects())
        if not self.splits.find("test"):
            found.problems.append("There are no test files, so `test` has nothing to score.")
        return found

    @property
    def _has_pairs(self) -> bool:
        return bool(self.sources.parallel or self.plan.on_the_fly_pairs or self.plan.back_parallel)

    def _text_notes(self, *scored: Split) -> list[str]:
        read = [text.file for text in self.sources.by_role().values()]
        read += [file for split in scored for file in self.splits.find(split).values()]
        return [*findings.file_notes(read), *findings.copied_pairs(self.sources)]
