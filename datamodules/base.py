"""The DataModule that every task builds on."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader

from leyden.datamodules.holding_out import HeldOutRecord, whole_groups
from leyden.datamodules.stream import Batches, BatchNumbers, Seeded
from leyden.errors import require
from leyden.io.text import MAX_EXPANSION, MAX_LINE_LENGTH, TextReader
from leyden.seeding import derive_seed, run_seed
from leyden.training import replicas
from leyden.training.internals import progress
from leyden.training.signals import IgnoreStopSignals

Split = Literal["val", "test"]


class EvaluationSet(NamedTuple):
    """Batches to score once each, and one that scores nothing, for ranks that run short."""

    batches: Sequence[Any]
    empty: Any


class DataModule(pl.LightningDataModule):
    """Splits, loader options and the resumable loader.

    A subclass gives `train_batches` and `evaluation_sets`, and `learn_vocabs` if it has any.

    Args:
        root: A folder of your own data, which replaces the recipe's.
        val_fraction: Without validation data, this share of the training data is held out.
        max_held_out: The most examples to hold out.
        split_seed: Picks them. It is apart from the run's seed, so that runs are comparable.
        group_held_out: Hold an example out together with its copies and mirror images, so that
            none of them is trained on. Runs of checkpoint format 1 have it off.
        num_workers: Processes that build training batches; 0 builds them in the trainer's.
        pin_memory: Put batches in pinned memory; by default, if they go from the host to CUDA.
        encoding: The encoding of every text file that has no byte-order mark.
        max_line_length: Refuse a line of more characters.
        max_expansion: Refuse a compressed file that expands to over this many times its size.
    """

    trains_without_validation = False  # whether `val_fraction` may be 0

    def __init__(
        self,
        *,
        root: Path | None = None,
        val_fraction: float = 0.05,
        max_held_out: int = 2000,
        split_seed: int = 0,
        group_held_out: bool = True,
        num_workers: int = 0,
        pin_memory: bool | None = None,
        encoding: str = "utf-8",
        max_line_length: int = MAX_LINE_LENGTH,
        max_expansion: int = MAX_EXPANSION,
    ) -> None:
        super().__init__()
        require(
            0 < val_fraction < 1 or (val_fraction == 0 and self.trains_without_validation),
            "--data.val_fraction must be between 0 and 1.",
        )
        require(max_held_out >= 1, "--data.max_held_out must be at least 1.")
        require(num_workers >= 0, "--data.num_workers must not be negative.")
        self.root = None if root is None else Path(root).expanduser()
        self.val_fraction, self.max_held_out, self.split_seed = (
            val_fraction,
            max_held_out,
            split_seed,
        )
        self.group_held_out, self.held_out_record = group_held_out, HeldOutRecord()
        self.num_workers, self.pin_memory = num_workers, pin_memory
        self.reader = TextReader(encoding, max_line_length, max_expansion)
        self._vocabs: dict[str, Any] | None = None

    def __str__(self) -> str:
        return type(self).__name__  # Lightning's builds every loader, which reads all the data

    def learn_vocabs(self) -> dict[str, Any]:
        """Return the vocabularies or class names, each as one string or tensor."""
        return {}

    def train_batches(self, seed: int) -> Batches:
        """Return the training stream."""
        raise NotImplementedError

    def batch_device(self) -> torch.device | None:
        """Return the accelerator on which training batches are built, if it is not the host."""
        return None

    def evaluation_sets(self, split: Split) -> list[EvaluationSet]:
        """Return a split's batches, the same whatever the number of ranks."""
        raise NotImplementedError

    def read_inputs(self, source: str) -> Iterator[Any]:
        """Yield `predict`'s inputs; by default, lines of text."""
        return self.reader.lines(source)

    @property
    def vocabs(self) -> dict[str, Any]:
        """Learnt on first use, unless a checkpoint's have been assigned."""
        if self._vocabs is None:
            self._vocabs = self.learn_vocabs()
        return self._vocabs

    @vocabs.setter
    def vocabs(self, vocabs: dict[str, Any]) -> None:
        self._vocabs = vocabs

    def held_out(
        self,
        size: int,
        groups: np.ndarray | None = None,
        digests: np.ndarray | None = None,
        name: str = "train",
    ) -> np.ndarray:
        """Return the sorted indices, among `size` training examples, to validate on instead.

        Args:
            groups: A number for each example, from `groups_of`. No group is divided.
            digests: With `groups`, a 64-bit hash of each example. What a checkpoint's run held
                out then stays held out, though the data has grown or been reordered.
            name: Tells apart several sets that each have a part held out.
        """
        require(
            size >= 2, "There is no validation data, and too little training data to spare any."
        )
        count = min(max(1, round(size * self.val_fraction)), self.max_held_out, size - 1)
        random = np.random.default_rng(derive_seed(self.split_seed, "held out"))
        chosen = random.choice(size, count, replace=False)
        if groups is None or not self.group_held_out:
            return np.sort(chosen)
        held = whole_groups(groups, np.concatenate([chosen, random.permutation(size)]), count)
        if digests is not None:
            if (same := self.held_out_record.recalled(name, digests)) is not None:
                held = np.flatnonzero(np.isin(groups, groups[same]))
            self.held_out_record.note(name, digests[held])
        return held

    def batches_per_epoch(self) -> int:
        return self.train_batches(run_seed()).per_epoch

    def train_dataloader(self) -> DataLoader[Any]:
        on_cuda = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        pins = on_cuda and self.batch_device() is None
        return DataLoader(
            Seeded(self.train_batches(run_seed()), run_seed()),
            sampler=BatchNumbers(self._step, *self._place()),
            batch_size=None,
            collate_fn=_unchanged,
            num_workers=self.num_workers,
            worker_init_fn=IgnoreStopSignals() if self.num_workers else None,
            pin_memory=pins if self.pin_memory is None else self.pin_memory,
            generator=torch.Generator(),  # or starting the loader would draw from the global one
        )

    def val_dataloader(self) -> list["Share"]:
        return [Share(each, *self._place()) for each in self.evaluation_sets("val")]

    def test_dataloader(self) -> list["Share"]:
        return [Share(each, *self._place()) for each in self.evaluation_sets("test")]

    def _step(self) -> int:
        return 0 if self.trainer is None else progress.batches_completed(self.trainer)

    def _place(self) -> tuple[int, int]:
        return (0, 1) if self.trainer is None else replicas.place(self.trainer)[:2]


class Share:
    """One rank's evaluation batches. Lightning's sampler would repeat examples to even them out."""

    def __init__(self, whole: EvaluationSet, rank: int, world_size: int) -> None:
        self.whole, self.rank, self.world_size = whole, rank, world_size
        self.real_batches = len(range(rank, len(whole.batches), world_size))  # then comes padding

    def __len__(self) -> int:
        return -(-len(self.whole.batches) // self.world_size)

    def __iter__(self) -> Iterator[Any]:
        batches, empty = self.whole
        for index in range(self.rank, len(self) * self.world_size, self.world_size):
            yield batches[index] if index < len(batches) else empty


def _unchanged(batch: Any) -> Any:
    return batch
