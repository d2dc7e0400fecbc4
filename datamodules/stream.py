"""The resumable training stream: batch n is a pure function of the seed and n."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, Protocol

import numpy as np
from torch.utils.data import Dataset

from leyden.seeding import derive_seed, seed_generators


class Batches(Protocol):
    """Endless, picklable training batches. Ranks take turns, so no two get the same number."""

    @property
    def per_epoch(self) -> int:
        """The number of batches that covers the data once."""

    def __getitem__(self, number: int) -> Any:
        """Return the same batch whenever it is asked for, in any process."""


class ShuffledRows:
    """Batches of a fixed size from tensors or arrays of equal length, reshuffled each epoch."""

    def __init__(self, *columns: Any, batch_size: int, seed: int) -> None:
        self.columns, self.batch_size, self.seed = columns, batch_size, seed
        self.per_epoch = -(-len(columns[0]) // batch_size)
        self._epoch, self._order = -1, np.empty(0, dtype=np.int64)

    def __getitem__(self, number: int) -> tuple[Any, ...]:
        epoch, index = divmod(number, self.per_epoch)
        if epoch != self._epoch:
            random = np.random.default_rng(derive_seed(self.seed, "rows", epoch))
            self._epoch, self._order = epoch, random.permutation(len(self.columns[0]))
        rows = self._order[index * self.batch_size : (index + 1) * self.batch_size]
        return tuple(column[rows] for column in self.columns)


class Seeded(Dataset[Any]):
    """Seeds the global generators for each batch, so that augmentation resumes exactly too."""

    def __init__(self, batches: Batches, seed: int) -> None:
        self.batches, self.seed = batches, seed

    def __getitem__(self, number: int) -> Any:
        seed_generators(derive_seed(self.seed, "batch", number))
        return self.batches[number]


class BatchNumbers:
    """This rank's batch numbers, from the step that the trainer has reached.

    The step is read when iteration starts, which is after a checkpoint has been restored.
    """

    def __init__(self, step: Callable[[], int], rank: int, world_size: int) -> None:
        self.step, self.rank, self.world_size = step, rank, world_size

    def __iter__(self) -> Iterator[int]:
        yield from count(self.step() * self.world_size + self.rank, self.world_size)
