"""The training, validation and test triples."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from leyden.datamodules.kg.holdout import Holdout
from leyden.datamodules.kg.overlap import linked
from leyden.datamodules.kg.reading import TripleFile, TripleReader
from leyden.errors import require
from leyden.tasks.kg import triples

_LEAST_TO_VALIDATE_AN_UPDATE = 50  # triples


@dataclass(frozen=True)
class Splits:
    """Each split's triples, in the numbers of the files' own names, training's first.

    Attributes:
        files: The files that were read, by split.
        seen: How many of the entities, and of the relations, are in the training file.
        labels: The readable names that RDF files give.
        false: The files of false triples, by split.
    """

    triples: dict[str, Tensor]
    files: dict[str, TripleFile]
    entities: list[str]
    relations: list[str]
    seen: tuple[int, int]
    labels: dict[str, str]
    false: dict[str, TripleFile] = field(default_factory=dict)

    @classmethod
    def read(cls, paths: Mapping[str, Any], reader: TripleReader) -> "Splits":
        """Read the files that have a path.

        Args:
            paths: By role. A role such as `train, from val` is more to train on.
        """

        def read(*roles: str) -> dict[str, TripleFile]:
            return {role: reader.read(paths[role]) for role in roles if paths.get(role)}

        files = read(*(role for role in paths if role.startswith("train")))
        parts = [file.triples for file in files.values()]
        seen = len(reader.entities), len(reader.relations)
        files |= read("val", "test")
        found: dict[str, Tensor] = {
            split: files[split].triples for split in ("train", "val", "test") if split in files
        }
        if len(parts) > 1:
            found["train"] = triples.distinct(torch.cat(parts))
        false = read(*(f"{split}_negatives" for split in ("val", "test")))
        false = {role.removesuffix("_negatives"): file for role, file in false.items()}
        labels = {name: label for name, (_, label) in reader.labels.items()}
        return cls(found, files, list(reader.entities), list(reader.relations), seen, labels, false)

    def with_held_out(self, holdout: Holdout) -> "Splits":
        """Split a lone training file in three."""
        found = self.triples
        missing = [x for x in ("val", "test") if x not in found and holdout.fractions[x] > 0]
        if "train" in found and "val" not in found and missing:
            found = found | holdout.split(self.files["train"], self, missing)
        false = {split: file for split, file in self.false.items() if split in found}
        return replace(self, triples=found, false=false)

    def is_a_small_update(self, vocabs: Mapping[str, Any], holdout: Holdout) -> bool:
        """Whether the training file adds a few facts to a checkpoint's larger graph.

        What little it could hold out would be lost to the graph, and would spoil the calibration.
        """
        if "train" not in self.triples or "val" in self.triples:
            return False
        count = len(self.triples["train"])
        if not 0 < count * holdout.fractions["val"] < _LEAST_TO_VALIDATE_AN_UPDATE:
            return False
        own = IndexedSplits(self, vocabs).triples["train"]
        held_out = vocabs.get("held_out", own[:0])
        shared, hidden = (
            int(triples.among(x, own).sum()) if len(x) and len(own) else 0
            for x in (vocabs["triples"], held_out)
        )
        return len(vocabs["triples"]) - shared > count and not hidden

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
        entity, self.entities = reindexing(splits.entities, vocabs["entities"])
        relation, self.relations = reindexing(splits.relations, vocabs["relations"])

        def indexed(x: Tensor) -> Tensor:
            return torch.stack([entity[x[:, 0]], relation[x[:, 1]], entity[x[:, 2]]], 1)

        self.triples = {split: indexed(x) for split, x in splits.triples.items()}
        self.false = {split: indexed(file.triples) for split, file in splits.false.items()}
        self.unusable = 0
        if (train := self.triples.get("train")) is not None:
            self.triples["train"] = train[~self.unseen(train)]
            self.unusable = len(train) - len(self.triples["train"])

    def unseen(self, facts: Tensor) -> Tensor:
        """Return which triples have a name that the vocabularies lack."""
        return (facts[:, ::2] >= self.entities).any(1) | (facts[:, 1] >= self.relations)


def reindexing(names: list[str], vocabulary: str) -> tuple[Tensor, int]:
    """Return each name's number in a vocabulary, or after its end, and the vocabulary's size."""
    numbers = {name: number for number, name in enumerate(triples.split(vocabulary))}
    size = len(numbers)
    found = [numbers.setdefault(name, len(numbers)) for name in names]
    return torch.tensor(found, dtype=torch.int32), size
