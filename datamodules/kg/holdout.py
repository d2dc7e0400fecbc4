"""Taking validation and test triples from the training file."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from leyden.datamodules.kg.reading import TripleFile
from leyden.errors import require
from leyden.seeding import derive_seed, mixed


class Named(Protocol):
    """The names that a file's numbers stand for."""

    @property
    def entities(self) -> Iterable[str]: ...

    @property
    def relations(self) -> Iterable[str]: ...


@dataclass(frozen=True)
class Holdout:
    """Chooses triples by their names, so that a file which is sorted or added to splits alike.

    All the facts between two entities go together, whatever their relations and directions. That
    covers symmetric, inverse and near-duplicate relations without having to recognise them.

    See `TripleData` for the fields. `by_pair` is its `group_held_out`.
    """

    fractions: dict[str, float]
    most: int
    seed: int
    by_pair: bool = True

    def split(self, file: TripleFile, names: Named, missing: list[str]) -> dict[str, Tensor]:
        """Return `train` and the missing splits, with every entity and relation left in `train`."""
        facts = file.triples
        keys = self._keys(facts, names)
        order = keys.argsort(stable=True)
        # A group's triples share a key, and so are neighbours in this order.
        group = torch.arange(len(facts))
        if self.by_pair:
            group = keys[order].unique_consecutive(return_inverse=True)[1]
        sizes = torch.bincount(group)
        needed = torch.bincount(group[~_spare(facts[order].long())], minlength=len(sizes))
        free = (needed == 0).nonzero()[:, 0]
        require(
            len(free) >= len(missing),
            f"{file.path} has too few triples to hold any out while every entity and relation "
            "stays in training. Add more, give --data.val_file, or train on all of them with "
            "--data.val_fraction 0 --data.test_fraction 0.",
        )
        found, kept = {}, torch.ones(len(facts), dtype=torch.bool)
        # The two splits take from opposite ends, so that neither's size moves the other.
        for split in missing:
            share = free if split == "val" else free.flip(0)
            count = min(max(1, round(len(facts) * self.fractions[split])), self.most)
            chosen = torch.zeros(len(sizes), dtype=torch.bool)
            chosen[_first_groups(share[: len(free) // len(missing)], sizes, count)] = True
            rows = order[chosen[group]]
            found[split], kept[rows] = facts[rows.sort().values], False
        return {"train": facts[kept], **found}

    def _keys(self, facts: Tensor, names: Named) -> Tensor:
        """Return a random key for each triple, which depends only on the seed and its names."""
        keys = torch.tensor(derive_seed(self.seed, "held out"))
        entities, relations = _hashes(names.entities), _hashes(names.relations)
        for column, hashes in enumerate((entities, relations, entities)):
            keys = mixed(keys, hashes[facts[:, column]])
        return _shared_by_pair(keys, facts) if self.by_pair else keys


def _shared_by_pair(keys: Tensor, facts: Tensor) -> Tensor:
    """Give a pair's triples the key of one of them, so that a pair's only triple keeps its own."""
    low, high = facts[:, ::2].long().aminmax(dim=1)
    pairs, pair = (low << 32 | high).unique(return_inverse=True)
    # The lowest key would draw the pairs with many triples towards validation.
    lots = mixed(keys, 1)
    winning = torch.zeros_like(pairs).scatter_reduce_(0, pair, lots, "amax")
    drawn = torch.zeros_like(pairs).scatter_reduce_(0, pair, keys * (lots == winning[pair]), "amax")
    return drawn[pair]


def _first_groups(groups: Tensor, sizes: Tensor, count: int) -> Tensor:
    """Return the first groups that fit in `count` triples, or the smallest if none does."""
    taken, left = [], groups
    while len(left := left[sizes[left] <= count]):
        fits = sizes[left].cumsum(0) <= count
        taken.append(left[fits])
        left, count = left[~fits], count - int(sizes[taken[-1]].sum())
    return torch.cat(taken) if taken else groups[sizes[groups].argmin()]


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
