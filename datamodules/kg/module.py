"""The data of knowledge-graph completion."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor

from leyden import settings
from leyden.datamodules.base import DataModule, EvaluationSet, Split
from leyden.datamodules.kg import claims, findings, vocabularies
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
    .ttl, and perhaps valid_negatives, test_negatives, entity_names and mentions. A lone file of
    triples is split in three.

    Args:
        dataset: A named data set, used unless `root` or `train_file` is given.
        train_file: The training triples.
        val_file: The validation triples.
        test_file: The test triples.
        val_negatives_file: False triples, which with the validation ones calibrate probabilities.
        test_negatives_file: False triples, which `test` must tell from the test ones.
        graph_file: Other facts for `validate`, `test` and `predict` to reason over, in place of
            the training graph. The path model allows them entities of their own.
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
        test_fraction: The share of a lone file that is held out for testing. If this and
            `val_fraction` are 0, every fact is trained on, those of `root`'s other splits too.
        replay: Under `--init_from`, the share of each batch that repeats the checkpoint's facts.
        batch_size: Queries in a training batch. A triple makes two.
        eval_batch_size: Queries that are ranked in one step.
        long_split_names: Take files named training, validation and testing as the splits too.
    """

    trains_without_validation = True

    def __init__(
        self,
        *,
        dataset: Dataset | None = None,
        train_file: Path | None = None,
        val_file: Path | None = None,
        test_file: Path | None = None,
        val_negatives_file: Path | None = None,
        test_negatives_file: Path | None = None,
        graph_file: Path | None = None,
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
        replay: float = 0.5,
        batch_size: int = 1024,
        eval_batch_size: int = 256,
        long_split_names: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require(batch_size >= 1, "--data.batch_size must be at least 1.")
        require(eval_batch_size >= 1, "--data.eval_batch_size must be at least 1.")
        require(0 <= test_fraction < 1, "--data.test_fraction must be at least 0 and below 1.")
        require(0 <= replay < 1, "--data.replay must be at least 0 and below 1.")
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
        named |= {"val_negatives": val_negatives_file, "test_negatives": test_negatives_file}
        named |= zip(
            _TEXT_ROLES, (mentions_file, sentences_file, sentence_vectors_file), strict=True
        )
        paths = {role: Path(x).expanduser() if x else None for role, x in named.items()}
        self.locations = Locations(dataset, self.root, paths, long_split_names)
        self.file_format = FileFormat(separator, header, columns, label_column)
        self.mentions = settings.group(MentionSettings, mentions)
        self.max_sentences_per_pair, self.unseen = max_sentences_per_pair, unseen
        fractions = {"val": self.val_fraction, "test": test_fraction}
        self.holdout = Holdout(fractions, self.max_held_out, self.split_seed, self.group_held_out)
        self.batch_size, self.eval_batch_size = batch_size, eval_batch_size
        self.graph_file = Path(graph_file).expanduser() if graph_file else None
        self.replay = replay
        self._text_notes: list[str] = []
        self._graph_notes: list[str] = []
        self._read: tuple[dict[str, Path | None], Splits] | None = None
        self._from_checkpoint = self._has_warned = False

    @property
    def vocabs(self) -> dict[str, Any]:
        return super().vocabs

    @vocabs.setter
    def vocabs(self, vocabs: dict[str, Any]) -> None:
        """Take a checkpoint's. A names file renames its entities, unless it has since gone."""
        path, root = self.locations.named["names"], self.root
        self._checkpoints_vocabs = vocabs
        if self.graph_file is not None:
            vocabs, self._graph_notes = vocabularies.for_graph(
                vocabs, self.graph_file, self._reader()
            )
        if path is None and "names" not in vocabs and root is not None and root.is_dir():
            path = self.locations.find("names")
        if path is not None and (path.exists() or "names" not in vocabs):
            # The training run's names file need not know the entities of another graph.
            names = read_names(path, self.reader, vocabs["entities"], self.graph_file is None)
            vocabs = {**vocabs, "names": names} if names.strip("\n") else vocabs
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
        if paths["train"] and not any(self.holdout.fractions.values()) and not self.graph_file:
            for split in ("val", "test"):
                if not self.locations.named[split]:
                    paths[f"train, from {split}"], paths[split] = paths[split], None
        paths |= {f"{x}_negatives": self.locations.negatives(x) for x in ("val", "test")}
        if self._read is None or self._read[0] != paths:  # growing would read everything twice
            self._read = paths, Splits.read(paths, self._reader())
        found = self._read[1]
        if not self._from_checkpoint:
            return found.with_held_out(self.holdout)
        if found.is_a_small_update(self._checkpoints_vocabs, self.holdout):
            return found
        found = found.with_held_out(self.holdout)
        return found.without_leaks(self._checkpoints_vocabs, self.group_held_out)

    @cached_property
    def indexed(self) -> IndexedSplits:
        return IndexedSplits(self.splits, self.vocabs)

    @cached_property
    def overlaps(self) -> dict[str, Overlap]:
        """Of each held-out split with all that the model learns from, a checkpoint's graph too."""
        training, splits = self.vocabs["triples"], self.indexed.triples
        if self._from_checkpoint and "train" in splits and self.graph_file is None:
            training = torch.cat([training, splits["train"]])
        return {name: Overlap.between(x, training) for name, x in splits.items() if name != "train"}

    @property
    def has_text(self) -> bool:
        """Whether there are mentions or sentences beside the triples."""
        return bool(self._text_files())

    def learn_vocabs(self) -> dict[str, Any]:
        self._require_own_graph()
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

    def grown_vocabs(self, vocabs: dict[str, Any]) -> dict[str, Any]:
        """Add the training file's new entities and relations to a checkpoint's."""
        self._require_own_graph()
        self._checkpoints_vocabs, self._from_checkpoint = vocabs, True
        grown = vocabularies.grown(vocabs, self.splits)
        if not any(self.holdout.fractions.values()) and "held_out" in grown:  # a final model
            grown["triples"] = triples.distinct(
                torch.cat([grown["triples"], grown.pop("held_out")])
            )
        new = [grown[x].count("\n") - vocabs[x].count("\n") for x in ("entities", "relations")]
        if new[0] and (path := self.locations.find("names")) and path.exists():
            given = triples.split(read_names(path, self.reader, grown["entities"]))
            had = triples.split(grown["names"]) if "names" in grown else given
            grown["names"] = triples.join(x or y for x, y in zip(had, given, strict=True))
        if any(new):
            self._graph_notes = [f"New to the model: {new[0]:,} entities and {new[1]:,} relations."]
        return grown

    def training_facts(self) -> Tensor:
        """Return the distinct training triples."""
        self._require_own_graph()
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
        facts, old = self.training_facts(), self.vocabs["triples"]
        old = None if torch.equal(facts, old) else old[~triples.among(old, facts)]
        return TrainingQueries(facts, self.batch_size, seed, old, self.replay)

    def setup(self, stage: str) -> None:
        if self.graph_file and stage != "fit" and self.trainer and not self._from_checkpoint:
            self.vocabs = self.trainer.lightning_module.hparams["vocabs"]  # called from Python
        if stage != "predict" and not self._has_warned:
            self._has_warned = True
            tell(self._notes(stage))
        if stage == "fit" and self.trainer is not None and "val" not in self.splits.triples:
            self.trainer.limit_val_batches = 0

    def read_inputs(self, source: str) -> Iterator[Any]:
        tell(self._graph_notes)  # `predict` never calls `setup`
        return super().read_inputs(source)

    def evaluation_sets(self, split: Split) -> list[EvaluationSet]:
        facts, indexed = self._required(split), self.indexed
        unseen = indexed.unseen(facts)
        note = f"{int(unseen.sum()):,} of {len(facts):,} triples have a name unseen in training; "
        true = [self.vocabs["triples"], *(x for k, x in indexed.triples.items() if k != "train")]
        if self._from_checkpoint and "train" in indexed.triples:
            true.append(indexed.triples["train"])
        true += [self.vocabs["held_out"]] if "held_out" in self.vocabs else []
        if drops := self.unseen == "drop":
            facts, note = facts[~unseen], note + "dropped"
            true = [part[~indexed.unseen(part)] for part in true]
            require(len(facts), f"No {split} triple is left to score: {note}.")
        else:
            note += "kept, and unseen entities tie for last"
        entities = max(indexed.entities, *(int(x[:, ::2].max()) + 1 for x in true if len(x)))
        judged = None
        if (false := self._false_triples(split)) is not None:
            judged = claims.labelled(facts, false[~indexed.unseen(false)] if drops else false)
        elif split == "val":
            seen, graph = facts[~indexed.unseen(facts)], self.vocabs["triples"]
            judged = claims.with_corrupted(seen, graph, true, indexed.entities)
        given = false is not None
        batches = RankingBatches(facts, true, entities, self.eval_batch_size, note, judged, given)
        return [EvaluationSet(batches, batches.empty())]

    def numbered_names(self) -> tuple[list[str], list[str]]:
        """Return the vocabularies' entities and relations, and then those that they lack."""
        entities, relations = (
            list(dict.fromkeys([*triples.split(self.vocabs[key]), *getattr(self.splits, key)]))
            for key in ("entities", "relations")
        )
        return entities, relations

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
        if "test" in self.splits.false:
            paths["test_negatives"] = self.splits.false["test"].path
        paths |= {role: path for role, path in self._text_files().items() if path.is_file()}
        return {role: files.sha256(path) for role, path in paths.items()}

    def _reader(self) -> TripleReader:
        return TripleReader(self.reader, self.file_format)

    def _require_own_graph(self) -> None:
        require(
            self.graph_file is None,
            "--data.graph_file is for `validate`, `test` and `predict`. To train on its facts, "
            "give it as --data.root, with --init_from to start from a checkpoint.",
        )

    def _false_triples(self, split: str) -> Tensor | None:
        """Return those of a split's file of them that no split, nor the graph, has as facts."""
        if (false := self.indexed.false.get(split)) is not None:
            for true in (self.vocabs["triples"], *self.indexed.triples.values()):
                false = false[~triples.among(false, true)] if len(false) else false
        return false if false is None or len(false) else None

    def _required(self, split: str) -> Tensor:
        require(
            split in self.splits.triples or any(self.holdout.fractions.values()),
            f"With both fractions at 0, every fact is for training. Give --data.{split}_file.",
        )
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

    def _notes(self, stage: str = "fit") -> list[str]:
        vocabs, splits, overlaps = self.vocabs, self.splits, self.overlaps
        if self.graph_file is not None:  # the other splits may well be the training graph's
            scored = "test" if stage == "test" else "val"
            overlaps = {split: x for split, x in overlaps.items() if split == scored}
        found = self._graph_notes + findings.notes(splits, self.indexed, overlaps)
        if self.graph_file is None:
            found += findings.unusable(self.indexed.unusable)
        if stage == "fit" and "train" in splits.triples and "val" not in splits.triples:
            found.append("Nothing is held out for validation, so the last weights are the best.")
        if "names" in vocabs and self.locations.find("names"):
            found += findings.unnamed(vocabs["names"])
        for split, file in splits.false.items():
            kept = self._false_triples(split)
            if count := len(file.triples) - (0 if kept is None else len(kept)):
                found.append(
                    f"{count:,} triples of {file.path} are also given as facts, and count as true."
                )
        used = {file.path for file in splits.false.values()}
        if false := ", ".join(x.name for x in self.locations.false_triples() if x not in used):
            found.append(f"These files are taken for false triples, and go unused: {false}.")
        found += self._text_notes
        if self._from_checkpoint and self._text_checksum() not in ("", vocabs.get("text_checksum")):
            path = next(iter(self._text_files().values()))
            found.append(f"{path} goes unused: a checkpoint keeps the mentions that it began with.")
        return found
