"""The data of knowledge-graph completion."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor

from leyden import settings
from leyden.datamodules.base import DataModule, EvaluationSet, Split
from leyden.datamodules.kg import findings
from leyden.datamodules.kg.batching import RankingBatches, TrainingQueries
from leyden.datamodules.kg.columns import Columns
from leyden.datamodules.kg.holdout import Holdout
from leyden.datamodules.kg.locations import Dataset, Locations
from leyden.datamodules.kg.mentions import MentionSettings, read_mentions
from leyden.datamodules.kg.names import read_names
from leyden.datamodules.kg.overlap import Overlap
from leyden.datamodules.kg.reading import TripleReader
from leyden.datamodules.kg.rows import FileFormat
from leyden.datamodules.kg.sentences import read_sentences
from leyden.datamodules.kg.splits import IndexedSplits, Splits
from leyden.datamodules.table import Separator
from leyden.errors import UserError, require
from leyden.io import files
from leyden.io.notes import tell
from leyden.protocols import Findings
from leyden.tasks.kg import triples

_TEXT_ROLES = ("mentions", "sentences", "sentence_vectors")


class TripleData(DataModule):
    """Triples of head, relation and tail, and perhaps texts that mention their entities.

    `root` holds train, valid (or val, or dev) and test, each ending in .txt, .tsv, .csv, .nt or
    .ttl, and perhaps entity_names.tsv and mentions.tsv. A lone file of triples is split in three.

    Args:
        dataset: A named data set, used unless `root` or `train_file` is given.
        train_file: The training triples.
        val_file: The validation triples.
        test_file: The test triples.
        names_file: Lines of `id<TAB>name`, which make answers and evidence readable.
        mentions_file: Lines of `source<TAB>text<TAB>target`.
        sentences_file: Instead of mentions, lines of `sentence_id<TAB>source<TAB>target`.
        sentence_vectors_file: Their vectors: a .npz of `ids` and `vectors`, or a .npy whose row
            numbers are the ids.
        max_sentences_per_pair: Keep a seeded sample of this many for each source and target.
        mentions: How the texts of mentions are read.
        separator: What stands between the fields of a triple.
        header: Whether each file of triples starts with a header; by default this is detected.
        columns: The order of head, relation and tail in files whose header does not give it.
            w is a weight, which goes unused, and l a label of true and false. Without r, a file
            is an edge list. auto is hrt, but stops at a file that seems to be laid out otherwise.
        label_column: The header's name for the column that marks true and false triples, or
            `none`. By default it is found by usual names, such as `label`.
        unseen: Keep or drop the held-out triples with a name that training lacks.
        test_fraction: The share of a lone file that is held out for testing.
        batch_size: Queries in a training batch. A triple makes two.
        eval_batch_size: Queries that are ranked in one step.
    """

    def __init__(
        self,
        *,
        dataset: Dataset | None = None,
        train_file: Path | None = None,
        val_file: Path | None = None,
        test_file: Path | None = None,
        names_file: Path | None = None,
        mentions_file: Path | None = None,
        sentences_file: Path | None = None,
        sentence_vectors_file: Path | None = None,
        max_sentences_per_pair: int | None = None,
        mentions: MentionSettings = MentionSettings(),
        separator: Separator = "auto",
        header: bool | None = None,
        columns: Columns = "auto",
        label_column: str | None = None,
        unseen: Literal["keep", "drop"] = "keep",
        test_fraction: float = 0.05,
        batch_size: int = 1024,
        eval_batch_size: int = 256,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(batch_size >= 1, "--data.batch_size must be at least 1.")
        require(eval_batch_size >= 1, "--data.eval_batch_size must be at least 1.")
        require(0 <= test_fraction < 1, "--data.test_fraction must be at least 0 and below 1.")
        require(
            (sentences_file is None) == (sentence_vectors_file is None),
            "--data.sentences_file and --data.sentence_vectors_file need each other.",
        )
        require(
            not (sentences_file and mentions_file),
            "Give --data.mentions_file or --data.sentences_file, not both.",
        )
        require(
            max_sentences_per_pair is None or (max_sentences_per_pair >= 1 and sentences_file),
            "--data.max_sentences_per_pair must be at least 1, and needs --data.sentences_file.",
        )
        named = {"train": train_file, "val": val_file, "test": test_file, "names": names_file}
        named |= zip(
            _TEXT_ROLES, (mentions_file, sentences_file, sentence_vectors_file), strict=True
        )
        paths = {role: Path(x).expanduser() if x else None for role, x in named.items()}
        self.locations = Locations(dataset, self.root, paths, long_names=self.group_held_out)
        self.file_format = FileFormat(separator, header, columns, label_column)
        self.mentions = settings.group(MentionSettings, mentions)
        self.max_sentences_per_pair, self.unseen = max_sentences_per_pair, unseen
        fractions = {"val": self.val_fraction, "test": test_fraction}
        self.holdout = Holdout(fractions, self.max_held_out, self.split_seed, self.group_held_out)
        self.batch_size, self.eval_batch_size = batch_size, eval_batch_size
        self._text_notes: list[str] = []
        self._from_checkpoint = self._has_warned = False

    @property
    def vocabs(self) -> dict[str, Any]:
        return super().vocabs

    @vocabs.setter
    def vocabs(self, vocabs: dict[str, Any]) -> None:
        """Take a checkpoint's. A names file renames its entities, unless it has since gone."""
        path, root = self.locations.named["names"], self.root
        if path is None and "names" not in vocabs and root is not None and root.is_dir():
            path = self.locations.find("names")
        if path is not None and (path.exists() or "names" not in vocabs):
            vocabs = {**vocabs, "names": read_names(path, self.reader, vocabs["entities"])}
        self._vocabs, self._from_checkpoint = vocabs, True
        if root is not None and not root.exists() and self.locations.names_a_held_out_split:
            self.locations = replace(self.locations, root=None, dataset=None)  # it has moved
        for derived in ("splits", "indexed", "overlaps"):
            vars(self).pop(derived, None)

    @cached_property
    def splits(self) -> Splits:
        paths = {split: self.locations.find(split) for split in ("train", "val", "test")}
        # A checkpoint holds the training graph, so scoring it needs only the held-out files.
        if self._from_checkpoint and paths["val"] and not (paths["train"] or Path()).is_file():
            paths["train"] = None
        elif paths["train"] is None and not (self._from_checkpoint and paths["test"]):
            raise UserError(self.locations.missing("train"))
        found = Splits.read(paths, TripleReader(self.reader, self.file_format), self.holdout)
        if self._from_checkpoint:
            return found.without_leaks(self.vocabs, self.group_held_out)
        return found

    @cached_property
    def indexed(self) -> IndexedSplits:
        return IndexedSplits(self.splits, self.vocabs)

    @cached_property
    def overlaps(self) -> dict[str, Overlap]:
        """Of each held-out split with all that the model learns from, a checkpoint's graph too."""
        training, splits = self.vocabs["triples"], self.indexed.triples
        if self._from_checkpoint and "train" in splits:
            training = torch.cat([training, splits["train"]])
        return {name: Overlap.between(x, training) for name, x in splits.items() if name != "train"}

    def learn_vocabs(self) -> dict[str, Any]:
        splits = self.splits
        entities = splits.entities[: splits.seen[0]]
        vocabs: dict[str, Any] = {
            "entities": triples.join(entities),
            "relations": triples.join(splits.relations[: splits.seen[1]]),
            "triples": splits.triples["train"],
        }
        if splits.held_out:
            vocabs["held_out"] = torch.cat([splits.triples[split] for split in splits.held_out])
        if path := self.locations.find("names"):
            vocabs["names"] = read_names(path, self.reader, vocabs["entities"])
        elif any(name in splits.labels for name in entities):
            vocabs["names"] = triples.join(splits.labels.get(name, "") for name in entities)
        if not (paths := self._text_files()):
            return vocabs
        numbers = {name: number for number, name in enumerate(entities)}
        path = next(iter(paths.values()))
        if "mentions" in paths:
            text, skipped = read_mentions(path, self.reader, numbers, self.mentions)
        else:
            store, cap = paths["sentence_vectors"], self.max_sentences_per_pair
            text, skipped = read_sentences(path, store, self.reader, numbers, cap)
        self._text_notes = findings.skipped_rows(path, skipped)
        return vocabs | text | {"text_checksum": self._text_checksum()}

    def training_facts(self) -> Tensor:
        """Return the distinct training triples."""
        facts = self._required("train")
        require(len(facts), "Every training triple has a name that the checkpoint lacks.")
        return facts

    def held_out_facts(self) -> Tensor:
        """Return the triples of the training file that are kept for scoring instead."""
        indexed = self.indexed
        parts = [indexed.triples[split] for split in self.splits.held_out]
        facts = torch.cat([torch.empty(0, 3, dtype=torch.int32), *parts])
        return facts[~indexed.unseen(facts)]

    def train_batches(self, seed: int) -> TrainingQueries:
        return TrainingQueries(self.training_facts(), self.batch_size, seed)

    def setup(self, stage: str) -> None:
        if stage != "predict" and not self._has_warned:
            self._has_warned = True
            tell(self._notes())

    def evaluation_sets(self, split: Split) -> list[EvaluationSet]:
        facts, indexed = self._required(split), self.indexed
        unseen = indexed.unseen(facts)
        note = f"{int(unseen.sum()):,} of {len(facts):,} triples have a name unseen in training; "
        true = [self.vocabs["triples"], *(x for k, x in indexed.triples.items() if k != "train")]
        if self._from_checkpoint and "train" in indexed.triples:
            true.append(indexed.triples["train"])
        true += [self.vocabs["held_out"]] if "held_out" in self.vocabs else []
        if self.unseen == "drop":
            facts, note = facts[~unseen], note + "dropped"
            true = [part[~indexed.unseen(part)] for part in true]
            require(len(facts), f"No {split} triple is left to score: {note}.")
        else:
            note += "kept, and unseen entities tie for last"
        entities = max(indexed.entities, *(int(x[:, ::2].max()) + 1 for x in true if len(x)))
        batches = RankingBatches(facts, true, entities, self.eval_batch_size, note)
        return [EvaluationSet(batches, batches.empty())]

    def score_notes(self, split: str) -> dict[str, str]:
        """Say how many of the split's triples the training graph may give away."""
        if split not in self.overlaps or not (remarks := self.overlaps[split].remarks()):
            return {}
        counts = "; ".join(f"{count:,} {words}" for count, words in remarks)
        return {"overlap": f"of {len(self.splits.triples[split]):,} triples, {counts}"}

    def check(self) -> Findings:
        rows, vocabs = findings.rows(self.indexed), self.vocabs
        if "mentions" in vocabs:
            entities = len(vocabs["mentions"][:, ::2].unique())
            rows.append(
                {"split": "mentions", "triples": len(vocabs["mentions"]), "entities": entities}
            )
        return Findings(rows, self._notes())

    def checksums(self) -> dict[str, str]:
        paths = {split: file.path for split, file in self.splits.files.items()}
        if "test" in self.splits.triples and "test" not in paths:
            paths["test, held out of train"] = paths["train"]
        paths |= {role: path for role, path in self._text_files().items() if path.is_file()}
        return {role: files.sha256(path) for role, path in paths.items()}

    def _required(self, split: str) -> Tensor:
        require(split in self.splits.triples, self.locations.missing(split))
        return self.indexed.triples[split]

    def _text_files(self) -> dict[str, Path]:
        named = self.locations.named
        if sentences := {role: path for role in _TEXT_ROLES[1:] if (path := named[role])}:
            return sentences
        return {"mentions": path} if (path := self.locations.find("mentions")) else {}

    def _text_checksum(self) -> str:
        return " ".join(
            files.sha256(path) for path in self._text_files().values() if path.is_file()
        )

    def _notes(self) -> list[str]:
        vocabs, found = self.vocabs, findings.notes(self.splits, self.indexed, self.overlaps)
        if "names" in vocabs and self.locations.find("names"):
            found += findings.unnamed(vocabs["names"])
        if false := ", ".join(path.name for path in self.locations.false_triples()):
            found.append(f"These files are taken for false triples, and go unused: {false}.")
        found += self._text_notes
        if self._from_checkpoint and self._text_checksum() not in ("", vocabs.get("text_checksum")):
            path = next(iter(self._text_files().values()))
            found.append(f"{path} goes unused: a checkpoint keeps the mentions that it began with.")
        return found
