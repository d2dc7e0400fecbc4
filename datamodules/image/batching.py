"""Batches of pictures: shuffled and augmented for training, and in order for scoring."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from leyden.datamodules.image.augmentation import Augmentation
from leyden.datamodules.image.store import Store
from leyden.datamodules.stream import ShuffledRows
from leyden.nn.devices import sent
from leyden.seeding import derive_seed
from leyden.tasks.image.batches import Batch, EvaluationBatch


class TrainingBatches:
    """Full batches only: the few pictures that are left over differ from epoch to epoch.

    Args:
        device: Keep all the pictures there, and augment them there.
        left_out: Rows whose turns go to their neighbours, so that an epoch keeps its length.
    """

    def __init__(
        self,
        store: Store,
        labels: Tensor,
        augment: Augmentation,
        *,
        classes: int,
        size: int,
        batch_size: int,
        seed: int,
        device: torch.device | None = None,
        left_out: Sequence[int] = (),
    ) -> None:
        self.device = device
        self.store, self.labels, self.augment = store, labels, augment
        self.classes, self.size = classes, size
        self.per_epoch = max(1, len(store) // batch_size)
        every = np.arange(len(store))
        kept = np.setdiff1d(every, np.array(left_out, dtype=int))
        rows = kept[np.searchsorted(kept, every).clip(max=len(kept) - 1)]
        self._rows = ShuffledRows(rows, batch_size=batch_size, seed=seed)
        self._aspects = torch.tensor([each.aspect for each in store.infos])
        random = np.random.default_rng(derive_seed(seed, "flips"))
        self._first_turn = torch.from_numpy(random.integers(2, size=len(store)))

    def __getitem__(self, number: int) -> Batch:
        epoch, index = divmod(number, self.per_epoch)
        (rows,) = self._rows[epoch * self._rows.per_epoch + index]
        turn = self._first_turn[rows] == epoch % 2
        if self.device is None:
            pixels, labels = self.store.pixels(rows), self.labels[rows]
        else:
            chosen = sent(torch.from_numpy(rows), self.device)
            pixels, labels = (each[chosen] for each in self._kept)
            pixels = pixels.permute(0, 3, 1, 2)
        pixels = self.augment.changed(pixels, self._aspects[rows], turn, self.size)
        return self.augment.mixed(pixels, labels, self.classes)

    @cached_property
    def _kept(self) -> tuple[Tensor, Tensor]:
        pixels = self.store.pixels(range(len(self.store))).permute(0, 2, 3, 1)
        return pixels.to(self.device), self.labels.to(self.device)


class EvaluationBatches(Sequence[EvaluationBatch]):
    """Every picture once, in order."""

    def __init__(self, store: Store, labels: Tensor, batch_size: int) -> None:
        self.store, self.labels, self.batch_size = store, labels, batch_size

    def __len__(self) -> int:
        return -(-len(self.store) // self.batch_size)

    def __getitem__(self, index: Any) -> Any:
        if not 0 <= index < len(self):
            raise IndexError(index)
        return self._batch(index)

    def empty(self) -> EvaluationBatch:
        return self._batch(len(self))

    def _batch(self, number: int) -> EvaluationBatch:
        place = slice(number * self.batch_size, (number + 1) * self.batch_size)
        rows = range(len(self.store))[place]
        pixels, names = self.store.pixels(rows), [self.store.shown(row) for row in rows]
        digests = [each.pixel_digest for each in self.store.infos[place]]
        groups, files = self.store.copy_groups[place], [x.digest for x in self.store.infos[place]]
        return EvaluationBatch(pixels, self.labels[place], names, number, digests, groups, files)
