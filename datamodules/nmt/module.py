"""The translation task's data."""

import logging
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from leyden import files
from leyden.datamodules.base import DataModule, EvaluationSet, Split
from leyden.datamodules.folders import cached
from leyden.datamodules.nmt import findings
from leyden.datamodules.nmt.batching import Bitext, TermBatches
from leyden.datamodules.nmt.corpus import Corpus, cache_name
from leyden.datamodules.nmt.datasets import Dataset
from leyden.datamodules.nmt.languages import parse_directions, parse_langs
from leyden.datamodules.nmt.splits import Splits
from leyden.errors import require
from leyden.protocols import Findings
from leyden.seeding import derive_seed
from leyden.sentence_batches import TextPairs
from leyden.subwords import Algorithm, Subwords, normalise

log = logging.getLogger(__name__)
_LINES_SCORED_AT_ONCE = 128


class TranslationData(DataModule):
    """Raw parallel text, one sentence a line: train.L, val.L and test.L for each language L.

    Args:
        langs: Two or more language codes, which are also the files' endings.
        directions: What to train and score: all, from_first (the first language into each of the
            others), or a list such as [en-fr].
        dataset: A named data set, used unless `root` or `train_files` is given.
        train_files: A file per language, in place of train.L.
        val_files: A file per language, in place of val.L.
        test_files: A file per language, in place of test.L.
        vocab_size: The most subwords to learn, over all languages.
        vocab_algorithm: SentencePiece's algorithm.
        vocab_lines: The most training lines of each language to learn subwords from.
        batch_tokens: The size of a batch for one direction on one rank, padding included.
        max_length: Training pairs with a side of more subwords are dropped, and counted.
    """

    def __init__(
        self,
        *,
        langs: list[str] | str = "en,fr",
        directions: list[str] | str = "all",
        dataset: Dataset | None = None,
        train_files: dict[str, Path] | None = None,
        val_files: dict[str, Path] | None = None,
        test_files: dict[str, Path] | None = None,
        vocab_size: int = 8000,
        vocab_algorithm: Algorithm = "bpe",
        vocab_lines: int = 500_000,
        batch_tokens: int = 2000,
        max_length: int = 175,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.langs = parse_langs(langs)
        self.directions = parse_directions(directions, self.langs)
        self.vocab_size, self.vocab_algorithm = vocab_size, vocab_algorithm
        self.vocab_lines, self.batch_tokens, self.max_length = vocab_lines, batch_tokens, max_length
        for name in ("vocab_size", "vocab_lines", "batch_tokens", "max_length"):
            require(getattr(self, name) >= 1, f"--data.{name} must be at least 1.")
        named = {"train": train_files, "val": val_files, "test": test_files}
        for split, paths in named.items():
            for lang in paths or ():
                require(lang in self.langs, f"--data.{split}_files: {lang} is not in --data.langs.")
        used = [lang for lang in self.langs if any(lang in pair for pair in self.directions)]
        self.splits = Splits(used, dataset, self.root, named, self.reader)

    def learn_vocabs(self) -> dict[str, Any]:
        train = self.splits.required("train")

        def learn(path: Path) -> None:
            lines = np.delete(np.arange(self._train_size), self.held_out_lines)
            if len(lines) > self.vocab_lines:
                random = np.random.default_rng(derive_seed("vocabulary"))
                lines = random.choice(lines, self.vocab_lines, replace=False)
            text = []
            for file in train.values():
                selected = file.select(lines)
                require(any(map(normalise, selected)), f"{file.path} holds only blank lines.")
                text += selected
            subwords = Subwords.learn(text, self.langs, self.vocab_size, self.vocab_algorithm)
            files.write_text(path, subwords.serialised)

        name = cache_name(
            "subwords",
            [file.identity for file in train.values()],
            self.held_out_lines.tolist(),
            (self.langs, self.vocab_size, self.vocab_algorithm, self.vocab_lines),
        )
        return {"subwords": cached(f"{name}/model", learn).read_text()}

    @cached_property
    def subwords(self) -> Subwords:
        subwords = Subwords(self.vocabs["subwords"])
        for lang in self.splits.langs:
            require(
                lang in subwords.langs,
                f"--data.langs: the checkpoint's vocabulary has {', '.join(subwords.langs)}, not "
                f"{lang}. Use those codes, or train a new model.",
            )
        return subwords

    @cached_property
    def held_out_lines(self) -> np.ndarray:
        """The training lines that stand in for a missing validation split."""
        if self.splits.find("val") or not self.splits.find("train"):
            return np.empty(0, dtype=np.int64)
        return self.held_out(self._train_size)

    @cached_property
    def bitexts(self) -> list[Bitext]:
        """The training pairs of each direction."""
        train = self.splits.required("train")
        corpora = {lang: Corpus(file, self.subwords) for lang, file in train.items()}
        bitexts = []
        for direction in self.directions:
            source, target = direction
            bitext = Bitext(
                direction,
                (corpora[source], corpora[target]),
                (self.subwords.start(source), self.subwords.start(target)),
                self.held_out_lines,
                self.max_length,
                self.batch_tokens,
            )
            require(
                len(bitext),
                f"{train[source].path} and {train[target].path} leave nothing to train on: "
                f"{findings.dropped(bitext, self.max_length)}.",
            )
            bitexts.append(bitext)
        return bitexts

    def texts(self, split: Split) -> dict[str, list[str]]:
        """Return a split's untouched lines, by language."""
        if split == "val" and len(self.held_out_lines):
            train = self.splits.required("train")
            return {lang: file.select(self.held_out_lines) for lang, file in train.items()}
        return {lang: list(file.lines()) for lang, file in self.splits.required(split).items()}

    def setup(self, stage: str) -> None:
        if self.splits.dataset == "sample" and stage != "predict":
            log.info(
                "The data is generated from a small grammar, so its scores are not a benchmark."
            )
        elif stage != "predict":
            for split in {"fit": ("train", "val"), "test": ("test",)}.get(stage, ("val",)):
                if paths := [str(file.path) for file in self.splits.find(split).values()]:
                    log.info("%s: %s", split, ", ".join(paths))
        if stage == "fit":
            for bitext in self.bitexts:
                dropped = findings.dropped(bitext, self.max_length)
                pairs = f"{bitext.direction}: {len(bitext.lines):,} training pairs"
                log.info("%s%s.", pairs, f"; dropped {dropped}" if dropped else "")
            if held_out := len(self.held_out_lines):
                log.info("No validation files, so %d training pairs are held out.", held_out)

    def train_batches(self, seed: int) -> TermBatches:
        return TermBatches({"parallel": self.bitexts}, seed)

    def evaluation_sets(self, split: Split) -> list[EvaluationSet]:
        _ = self.subwords  # refuses a language that the model lacks
        texts, sets = self.texts(split), []
        for direction in self.directions:
            sources, references = texts[direction.source], texts[direction.target]
            order = np.argsort([len(line) for line in sources], kind="stable").tolist()
            batches = []
            for start in range(0, len(order), _LINES_SCORED_AT_ONCE):
                lines = order[start : start + _LINES_SCORED_AT_ONCE]
                sides = ([side[i] for i in lines] for side in (sources, references))
                batches.append(TextPairs(direction, lines, *sides))
            sets.append(EvaluationSet(batches, TextPairs(direction, [], [], [])))
        return sets

    def checksums(self) -> dict[str, str]:
        self.splits.required("train")
        return {
            f"{split}.{lang}": file.checksum
            for split in ("train", "val", "test")
            for lang, file in self.splits.find(split).items()
        }

    def check(self) -> Findings:
        splits = {"val": self.texts("val")}
        if self.splits.find("test"):
            splits["test"] = self.texts("test")
        found = findings.examine(self.bitexts, splits, self.subwords, self.max_length)
        if len(self.held_out_lines):
            found.problems.append("There are no validation files, so training pairs are held out.")
        if "test" not in splits:
            found.problems.append("There are no test files, so `test` has nothing to score.")
        return found

    @property
    def _train_size(self) -> int:
        return next(iter(self.splits.required("train").values())).line_count
