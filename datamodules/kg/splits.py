"""The training, validation and test triples."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from leyden import triples
from leyden.datamodules.kg.numbering import Numbering, TripleFile
from leyden.errors import require
from leyden.seeding import derive_seed


@dataclass(frozen=True)
class HoldingOut:
    """How missing splits are taken from the training triples. See `TripleData`."""

    fractions: dict[str, float]
    most: int
    seed: int

    def split(self, file: TripleFile, missing: list[str]) -> dict[str, Tensor]:
        """Return `train` and the missing splits, with every entity and relation left in `train`."""
        facts = file.triples
        random = np.random.default_rng(derive_seed(self.seed, "held out"))
        order = torch.from_numpy(random.permutation(len(facts)))
        shuffled, place = facts[order].long(), torch.arange(len(facts))
        # Each name's last triple stays, whatever else goes.
        spare = torch.ones(len(facts), dtype=torch.bool)
        for names in (shuffled[:, ::2], shuffled[:, 1:2]):
            last = torch.full((int(names.max()) + 1,), -1)
            last.scatter_reduce_(
                0, names.flatten(), place.repeat_interleave(names.shape[1]), "amax"
            )
            spare[last[last >= 0]] = False
        free = order[spare]
        require(
            len(free) >= len(missing),
            f"{file.path} has too few triples to hold any out while every entity and relation "
            "stays in training. Add more, or give --data.val_file.",
        )
        found, kept = {}, torch.ones(len(facts), dtype=torch.bool)
        for split, share in zip(missing, free.tensor_split(len(missing)), strict=True):
            count = min(max(1, round(len(facts) * self.fractions[split])), self.most)
            found[split], kept[share[:count]] = facts[share[:count].sort().values], False
        return {"train": facts[kept], **found}


@dataclass(frozen=True)
class Splits:
    """Each split's triples, in the numbers of the files' own names, training's first.

    Attributes:
        files: The files that were read, by split.
        seen: How many of the entities, and of the relations, are in the training file.
    """

    triples: dict[str, Tensor]
    files: dict[str, TripleFile]
    entities: list[str]
    relations: list[str]
    seen: tuple[int, int]

    @classmethod
    def read(cls, paths: Mapping[str, Any], numbering: Numbering, holding: HoldingOut) -> "Splits":
        """Read the splits that have a path. A lone training file is split in three."""
        files = {"train": numbering.read(paths["train"])} if paths["train"] else {}
        seen = len(numbering.entities), len(numbering.relations)
        files |= {split: numbering.read(paths[split]) for split in ("val", "test") if paths[split]}
        found = {split: file.triples for split, file in files.items()}
        if "train" in found and "val" not in found:
            alone = "test" not in found and holding.fractions["test"] > 0
            found |= holding.split(files["train"], ["val", "test"] if alone else ["val"])
        return cls(found, files, list(numbering.entities), list(numbering.relations), seen)


class Renumbered:
    """The splits in the numbers of some vocabularies. Names that those lack come after theirs.

    Attributes:
        entities: The size of the entity vocabulary; `relations` likewise.
        unusable: The number of training triples dropped for a name that it lacks.
    """

    def __init__(self, splits: Splits, vocabs: Mapping[str, Any]) -> None:
        entity, self.entities = _renumbering(splits.entities, vocabs["entities"])
        relation, self.relations = _renumbering(splits.relations, vocabs["relations"])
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


def _renumbering(names: list[str], vocabulary: str) -> tuple[Tensor, int]:
    numbers = {name: number for number, name in enumerate(triples.split(vocabulary))}
    size = len(numbers)
    found = [numbers.setdefault(name, len(numbers)) for name in names]
    return torch.tensor(found, dtype=torch.int32), size
