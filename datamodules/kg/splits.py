"""The training, validation and test triples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from leyden.datamodules.kg.holdout import Holdout
from leyden.datamodules.kg.overlap import linked
from leyden.datamodules.kg.reading import TripleFile, TripleReader
from leyden.errors import require
from leyden.tasks.kg import triples


@dataclass(frozen=True)
class Splits:
    """Each split's triples, in the numbers of the files' own names, training's first.

    Attributes:
        files: The files that were read, by split.
        seen: How many of the entities, and of the relations, are in the training file.
        labels: The readable names that RDF files give.
    """

    triples: dict[str, Tensor]
    files: dict[str, TripleFile]
    entities: list[str]
    relations: list[str]
    seen: tuple[int, int]
    labels: dict[str, str]

    @classmethod
    def read(cls, paths: Mapping[str, Any], reader: TripleReader, holdout: Holdout) -> "Splits":
        """Read the splits that have a path. A lone training file is split in three."""
        files = {"train": reader.read(paths["train"])} if paths["train"] else {}
        seen = len(reader.entities), len(reader.relations)
        files |= {split: reader.read(paths[split]) for split in ("val", "test") if paths[split]}
        found = {split: file.triples for split, file in files.items()}
        if "train" in found and "val" not in found:
            alone = "test" not in found and holdout.fractions["test"] > 0
            found |= holdout.split(files["train"], reader, ["val", "test"] if alone else ["val"])
        labels = {name: label for name, (_, label) in reader.labels.items()}
        return cls(found, files, list(reader.entities), list(reader.relations), seen, labels)

    @property
    def held_out(self) -> list[str]:
        """The splits that were taken from the training file."""
        return [split for split in self.triples if split not in self.files]

    def without_leaks(self, vocabs: Mapping[str, Any], by_pair: bool) -> "Splits":
        """Return to training the held-out triples, or pairs, that a checkpoint has learnt."""
        if not self.held_out:
            return self
        found, indexed = dict(self.triples), IndexedSplits(self, vocabs).triples
        for split in self.held_out:
            learnt = (linked if by_pair else triples.among)(indexed[split], vocabs["triples"])
            require(
                not learnt.all(),
                f"The checkpoint has trained on all that would be held out of "
                f"{self.files['train'].path}. Give --data.{split}_file.",
            )
            if learnt.any():
                found["train"] = triples.distinct(torch.cat([found["train"], found[split][learnt]]))
                found[split] = found[split][~learnt]
        return replace(self, triples=found)


class IndexedSplits:
    """The splits in the numbers of some vocabularies. Names that those lack come after theirs.

    Attributes:
        entities: The size of the entity vocabulary; `relations` likewise.
        unusable: The number of training triples dropped for a name that it lacks.
    """

    def __init__(self, splits: Splits, vocabs: Mapping[str, Any]) -> None:
        entity, self.entities = _reindexing(splits.entities, vocabs["entities"])
        relation, self.relations = _reindexing(splits.relations, vocabs["relations"])
        self.triples = {
            split: torch.stack([entity[x[:, 0]], relation[x[:, 1]], entity[x[:, 2]]], 1)
            for split, x in splits.triples.items()
        }
        self.unusable = 0
        if (train := self.triples.get("train")) is not None:
            self.triples["train"] = train[~self.unseen(train)]
            self.unusable = len(train) - len(self.triples["train"])

    def unseen(self, facts: Tensor) -> Tensor:
        """Return which triples have a name that the vocabularies lack."""
        return (facts[:, ::2] >= self.entities).any(1) | (facts[:, 1] >= self.relations)


def _reindexing(names: list[str], vocabulary: str) -> tuple[Tensor, int]:
    numbers = {name: number for number, name in enumerate(triples.split(vocabulary))}
    size = len(numbers)
    found = [numbers.setdefault(name, len(numbers)) for name in names]
    return torch.tensor(found, dtype=torch.int32), size
