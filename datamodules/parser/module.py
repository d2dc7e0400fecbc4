"""The data of tagging and dependency parsing."""

from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from leyden.datamodules.base import DataModule, EvaluationSet, Split
from leyden.datamodules.cache import cached
from leyden.datamodules.holding_out import groups_of
from leyden.datamodules.parser import batching as streams
from leyden.datamodules.parser import derivations, findings, inputs, segmenting
from leyden.datamodules.parser.derivations import Nonprojective
from leyden.datamodules.parser.inputs import InputFormat
from leyden.datamodules.parser.locations import Dataset, Locations
from leyden.datamodules.parser.treebank import Treebank
from leyden.datamodules.stream import Batches
from leyden.datamodules.word_vectors import read_word_vectors
from leyden.errors import LeydenError, require
from leyden.io import files
from leyden.io.notes import tell
from leyden.io.text import STANDARD_STREAM, require_file
from leyden.protocols import Findings
from leyden.seeding import derive_seed
from leyden.tasks.length_batching import batches_by_length
from leyden.tasks.parser.batches import Batching, Derivations
from leyden.tasks.parser.conllu import DEPREL, HEAD
from leyden.tasks.parser.excerpts import Excerpt, excerpts
from leyden.tasks.parser.lexicons import Lexicons
from leyden.tasks.parser.segmenter import Segmenter

_SPLITS = ("train", "val", "test")
_FAULTS_SHOWN = 5


class TreebankData(DataModule):
    """Sentences with their tags and trees, in CoNLL-U, CoNLL-U Plus or CoNLL-X.

    `root` holds `*train*.conllu`, and perhaps `*dev*.conllu` and `*test*.conllu`, or is one file.

    Args:
        dataset: A named data set, used unless `root` or `train_file` is given. Runs of checkpoint
            format 1 have the sample without its lemmas.
        train_file: The training sentences.
        val_file: The validation sentences.
        test_file: The test sentences.
        vectors_file: Word vectors in word2vec's text format, which the model's start from.
        nonprojective: Training trees whose arcs cross are built with a swap action, are lifted
            until they do not, or are skipped.
        partial_trees: Train on sentences in which some words have no head. Runs of checkpoint
            format 1 have it off.
        batching: A training batch is whole sentences, shuffled states, or a state from each slot
            of SyntaxNet's gold reader.
        batch_size: States in a batch, or the reader's slots.
        batch_words: Words in a batch of whole sentences, with padding.
        eval_batch_words: Words that are scored in one step.
        max_sentence_length: Refuse a treebank with a sentence of more words.
        input_format: What `predict` reads. tokens are lines with spaces between the words; text
            may be hard-wrapped; lines is text in which every line end closes a sentence; auto
            tells CoNLL-U from text.
    """

    def __init__(
        self,
        *,
        dataset: Dataset | None = None,
        train_file: Path | None = None,
        val_file: Path | None = None,
        test_file: Path | None = None,
        vectors_file: Path | None = None,
        nonprojective: Nonprojective = "swap",
        partial_trees: bool = True,
        batching: Batching = "sentences",
        batch_size: int = 32,
        batch_words: int = 500,
        eval_batch_words: int = 4000,
        max_sentence_length: int = 2000,
        input_format: InputFormat = "auto",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.batch_size, self.batch_words = batch_size, batch_words
        self.eval_batch_words, self.max_sentence_length = eval_batch_words, max_sentence_length
        for name in ("batch_size", "batch_words", "eval_batch_words", "max_sentence_length"):
            require(getattr(self, name) >= 1, f"--data.{name} must be at least 1.")
        given = zip(_SPLITS, (train_file, val_file, test_file), strict=True)
        named = {split: Path(path).expanduser() if path else None for split, path in given}
        self.locations = Locations(dataset, self.root, named)
        self.vectors_file = Path(vectors_file).expanduser() if vectors_file else None
        self.nonprojective, self.batching, self.input_format = nonprojective, batching, input_format
        self.partial_trees = partial_trees
        self._splits: dict[str, Treebank] = {}
        self._score_notes: dict[str, dict[str, str]] = {}
        self._reported: set[str] = set()
        self._excerpts: dict[str, list[Excerpt]] = {}

    @property
    def vocabs(self) -> dict[str, Any]:
        return super().vocabs

    @vocabs.setter
    def vocabs(self, vocabs: dict[str, Any]) -> None:
        self._vocabs, self._excerpts = vocabs, {}
        vars(self).pop("_derived", None)

    def split(self, split: str) -> Treebank:
        """Return a split's sentences. Only the files that it needs are read."""
        if split not in self._splits:
            holds_out = split != "test" and not self.locations.find("val")
            treebank = self._read("train" if holds_out else split)
            if holds_out:
                held = self._held_out_of(treebank)
                rest = np.setdiff1d(np.arange(len(treebank.sentences)), held)
                self._splits |= {"val": treebank.part(held.tolist())}
                self._splits |= {"train": treebank.part(rest.tolist())}
            else:
                self._splits[split] = treebank
        self._splits[split].require_trees()
        return self._splits[split]

    def learn_vocabs(self) -> dict[str, Any]:
        training = self.split("train")
        lexicons = derivations.count(training, self.nonprojective == "swap", self.partial_trees)
        return lexicons.stored() | segmenting.stored_segmenter(training.sentences)

    def derivations(self) -> Derivations:
        """Return what the numbers in the training batches refer to."""
        return self._derived[0]

    def word_vectors(self, dim: int, wanted: Container[str]) -> dict[str, np.ndarray]:
        """Return the vectors that `vectors_file` has for some words."""
        assert self.vectors_file is not None
        remedy = "Give --model.bilstm.dim {0}, dim={0} in each template of words"
        return read_word_vectors(self.vectors_file, self.reader, dim, wanted, remedy)

    def cached_rows(
        self, name: str, count: int, make: Callable[[], Iterable[np.ndarray]]
    ) -> np.ndarray:
        """Return half-precision rows on disk. `make` yields them, unless they are there already."""

        def write(folder: Path) -> None:
            with (folder / "rows").open("wb") as file:
                for rows in make():
                    file.write(rows.astype("<f2").tobytes())

        return np.memmap(cached(f"encoded/{name}", write) / "rows", "<f2", "r").reshape(count, -1)

    def train_batches(self, seed: int) -> Batches:
        self.split("val")  # a fault in it should stop a run before its folder is made
        derived = self.derivations()
        if self.batching == "sentences":
            return streams.SentenceBatches(derived.lengths, self.batch_words, seed)
        if self.batching == "states":
            return streams.StateBatches(derived, self.batch_size, seed)
        return streams.GoldReaderBatches(derived, self.batch_size)

    def setup(self, stage: str) -> None:
        used = {"fit": ("train", "val"), "validate": ("val",), "test": ("test",)}
        for split in used.get(getattr(stage, "value", stage), ()):
            if split not in self._reported:
                self._reported.add(split)
                tell(self._notes(split, _FAULTS_SHOWN))

    def evaluation_sets(self, split: Split) -> list[EvaluationSet]:
        if split not in self._excerpts:
            found = excerpts(self.split(split).sentences, Segmenter.of(self.vocabs))
            self._excerpts[split] = found
        parts = self._excerpts[split]
        groups = batches_by_length([len(each) for each in parts], self.eval_batch_words)
        # Middling lengths come first, since the first batch's trees are the ones shown.
        groups.sort(key=lambda group: abs(len(parts[group[len(group) // 2]]) - 12))
        return [EvaluationSet([[parts[i] for i in group] for group in groups], [])]

    def read_inputs(self, source: str) -> Iterator[Any]:
        name = "standard input" if source == STANDARD_STREAM else source
        return inputs.read(self.reader.lines(source), name, self.input_format)

    def check(self) -> Findings:
        found, lexicons = Findings(), Lexicons.of(self.vocabs)
        for split in _SPLITS if self.locations.find("test") else _SPLITS[:2]:
            treebank = self.split(split)
            found.rows.append(findings.row(split, treebank, lexicons))
            found.problems += self._notes(split, None)
            if split != "train":
                found.problems += findings.unknown_labels(treebank, lexicons)
                found.problems += [f"{each}." for each in self._overlaps(split)]
        return found

    def score_notes(self, split: str) -> dict[str, str]:
        if split not in self._score_notes:
            notes = {"not annotated": findings.missing(self.split(split), is_scored=True)}
            notes["_ in tagged words"] = findings.scored_blanks(self.split(split))
            with suppress(LeydenError):  # a checkpoint is scored without its training data too
                notes["overlap"] = "; ".join(self._overlaps(split))
            self._score_notes[split] = {label: note for label, note in notes.items() if note}
        return self._score_notes[split]

    def checksums(self) -> dict[str, str]:
        paths = {
            f"{split}.{number}" if number else split: path
            for split in _SPLITS
            for number, path in enumerate(self.locations.find(split))
        }
        paths |= {"vectors": self.vectors_file} if self.vectors_file else {}
        for path in paths.values():
            require_file(path)
        return {role: files.sha256(path) for role, path in paths.items()}

    @cached_property
    def _derived(self) -> tuple[Derivations, list[int]]:
        training, lexicons = self.split("train"), Lexicons.of(self.vocabs)
        return derivations.derive(training, lexicons, self.nonprojective, self.partial_trees)

    def _held_out_of(self, treebank: Treebank) -> np.ndarray:
        """Choose among the sentences that can be scored. Every copy of one goes with it."""
        if not self.group_held_out:
            return self.held_out(len(treebank.sentences))
        groups = groups_of(treebank.texts)
        digests = np.array([derive_seed(text) for text in treebank.texts], dtype=np.int64)
        for column in (DEPREL, HEAD):
            rows = treebank.annotated(column)
            annotated = groups[rows]
            if len(set(annotated.tolist())) > 1:
                chosen = annotated[self.held_out(len(annotated), annotated, digests[rows])]
                return np.flatnonzero(np.isin(groups, chosen))
        return self.held_out(len(groups), groups, digests)

    def _overlaps(self, split: str) -> list[str]:
        others = {"train": "training"} | ({"val": "validation"} if split == "test" else {})
        own = self.split(split)
        found = (findings.overlap(split, own, self.split(x), name) for x, name in others.items())
        return list(filter(None, found))

    def _read(self, split: str) -> Treebank:
        paths = self.locations.find(split)
        require(paths, self.locations.missing(split))
        return Treebank.read(paths, self.reader, self.max_sentence_length)

    def _notes(self, split: str, most: int | None) -> list[str]:
        treebank = self.split(split)
        notes = []
        if gaps := findings.missing(treebank, is_scored=split != "train"):
            fate = "learnt" if split == "train" else "scored"
            notes.append(f"The {split} data has no {gaps}. What is missing is not {fate}.")
        if split != "train":
            notes += findings.by_sentence(treebank, treebank.faults, "it is scored as it is", most)
            if split == "val" and not self.locations.find("val"):
                count = len(treebank.sentences)
                notes.append(f"There is no validation file, so {count:,} sentences are held out.")
            return notes
        faults = derivations.left_out(treebank, self.partial_trees)
        faults |= dict.fromkeys(self._derived[1], "a label new to the checkpoint")
        notes += findings.by_sentence(treebank, faults, "it is left out of training", most)
        if treebank.nonprojective and self.nonprojective != "swap":
            fate = "lifted" if self.nonprojective == "lift" else "left out"
            notes.append(f"{len(treebank.nonprojective):,} non-projective trees are {fate}.")
        return notes + [f"{x} goes unused: {why}." for x, why in self.locations.unused().items()]
