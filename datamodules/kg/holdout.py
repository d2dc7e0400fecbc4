"""Taking validation and test triples from the training file."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from leyden.datamodules.kg.reading import TripleFile, TripleReader
from leyden.errors import require
from leyden.seeding import derive_seed, mixed


@dataclass(frozen=True)
class Holdout:
    """Chooses triples by their names, so that a file which is sorted or added to splits alike.

    See `TripleData` for the fields.
    """

    fractions: dict[str, float]
    most: int
    seed: int

    def split(self, file: TripleFile, names: TripleReader, missing: list[str]) -> dict[str, Tensor]:
        """Return `train` and the missing splits, with every entity and relation left in `train`."""
        facts = file.triples
        keys = torch.tensor(derive_seed(self.seed, "held out"))
        entities, relations = _hashes(names.entities), _hashes(names.relations)
        for column, hashes in enumerate((entities, relations, entities)):
            keys = mixed(keys, hashes[facts[:, column]])
        order = keys.argsort(stable=True)
        free = order[_spare(facts[order].long())]
        require(
            len(free) >= len(missing),
            f"{file.path} has too few triples to hold any out while every entity and relation "
            "stays in training. Add more, or give --data.val_file.",
        )
        found, kept = {}, torch.ones(len(facts), dtype=torch.bool)
        # The two splits take from opposite ends, so that neither's size moves the other.
        for split, share in zip(missing, (free, free.flip(0)), strict=False):
            count = min(max(1, round(len(facts) * self.fractions[split])), self.most)
            rows = share[: min(count, len(free) // len(missing))]
            found[split], kept[rows] = facts[rows.sort().values], False
        return {"train": facts[kept], **found}


def _hashes(names: Iterable[str]) -> Tensor:
    return torch.tensor([zlib.crc32(name.encode()) for name in names])


def _spare(facts: Tensor) -> Tensor:
    """Return which triples may go: all but the one nearest the middle for each name."""
    spare = torch.ones(len(facts), dtype=torch.bool)
    place = torch.arange(len(facts))
    nearness = (2 * place - len(facts)).abs() * -len(facts) - len(facts) + place
    for names in (facts[:, ::2], facts[:, 1:2]):
        nearest = torch.zeros(int(names.max()) + 1, dtype=torch.long)
        each = nearness.repeat_interleave(names.shape[1])
        nearest.scatter_reduce_(0, names.flatten(), each, "amax", include_self=False)
        spare[nearest[nearest < 0] % len(facts)] = False
    return spare
